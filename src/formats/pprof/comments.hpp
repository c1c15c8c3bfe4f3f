#pragma once

#include <functional>

#include "profile/profile.hpp"

/// What pprof has no field for goes into comments. Its tools hide those that start with "#".
namespace sonde::formats::pprof {

/// `mapping_ids` goes beside the libraries.
std::vector<std::string> write_comments(const profile::Profile& profile,
                                        std::span<const uint64_t> mapping_ids);

/// Where a comment's library or thread is in the profile.
struct CommentContext {
    /// kNone if there is no such mapping.
    std::function<Index(uint64_t mapping_id)> library;
    /// Adds the thread if it is new.
    std::function<Index(uint32_t pid, std::string_view process, uint32_t tid,
                        std::string_view thread)>
        thread;
    /// Takes the cuts, whose functions are read after the comments.
    std::vector<profile::Cut>& cuts;
};

/// Ignores a comment that it does not know.
void read_comment(std::string_view comment, const CommentContext& context,
                  profile::Profile& profile);

}  // namespace sonde::formats::pprof
