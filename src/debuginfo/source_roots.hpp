#pragma once

#include <optional>
#include <set>

#include "debuginfo/options.hpp"
#include "profile/profile.hpp"

namespace sonde::debuginfo {

/// The only way in which a path from a profile or from debug info leads to a file's text.
class SourceRoots {
public:
    static constexpr uint64_t kMaxFileSize = 16 * kMiB;
    static constexpr uint64_t kMaxEmbedded = 64 * kMiB;

    /// With no `folders`: the working folder, unless that is "/", and the system's include folders.
    explicit SourceRoots(std::span<const std::string> folders);

    /// Call it only for a profile that has just been recorded. It gives the profile the digests of
    /// its scripts that lie under the roots.
    void vouch_for_scripts(profile::Profile& profile) const;
    /// Call it for a profile from a file, in which anyone may have named any path. Unless the user
    /// gave the folders, the working folder then yields only scripts whose digests the profile has,
    /// and source files that the debug info of a library on this machine names too.
    void distrust(const profile::Profile& profile, const Options& options);

    /// The text of a regular file that lies under a root once links are resolved, and has no hidden
    /// name below that root. In folders that the user gave, a path's tail is tried too.
    Result<std::string> read(std::string_view path) const;

    /// Fills the profile's `sources` for the files that its samples have lines in, costliest first.
    void embed(profile::Profile& profile, Index metric) const;

private:
    bool covers(std::string_view resolved) const;
    bool is_credible(const std::string& path, std::string_view resolved,
                     std::string_view text) const;
    Result<std::string> read_exactly(const std::string& path) const;

    /// Each ends in a slash.
    std::vector<std::string> roots_;
    bool are_given_ = false;
    /// After `distrust`, the paths for which there is only the profile's word.
    std::optional<std::set<std::string>> unconfirmed_;
    std::set<uint64_t> script_digests_;
};

}  // namespace sonde::debuginfo
