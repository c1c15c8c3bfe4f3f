#pragma once

#include "profile/profile.hpp"

namespace sonde::symbols {

/// The only way in which a path from a profile or from debug info leads to a file's text.
class SourceRoots {
public:
    static constexpr uint64_t kMaxFileSize = 16 * kMiB;
    static constexpr uint64_t kMaxEmbedded = 64 * kMiB;

    /// With no `folders`: the working folder, unless that is "/", and the system's include folders.
    explicit SourceRoots(std::span<const std::string> folders);

    /// The text of a regular file that lies under a root once links are resolved, and has no hidden
    /// name below that root. In folders that the user gave, a path's tail is tried too.
    Result<std::string> read(std::string_view path) const;

    /// Fills the profile's `sources` for the files that its samples have lines in, costliest first.
    void embed(profile::Profile& profile, Index metric) const;

private:
    bool covers(std::string_view resolved) const;
    Result<std::string> read_exactly(const std::string& path) const;

    /// Each ends in a slash.
    std::vector<std::string> roots_;
    bool are_given_ = false;
};

}  // namespace sonde::symbols
