#pragma once

#include <map>
#include <optional>
#include <set>

#include "debuginfo/options.hpp"
#include "profile/listing/listing.hpp"

namespace sonde::debuginfo {

/// The only way in which a path from a profile or from debug info leads to a file's text.
class SourceRoots {
public:
    static constexpr uint64_t kMaxFileSize = 16 * kMiB;
    static constexpr uint64_t kMaxEmbedded = 64 * kMiB;

    /// With no `folders`: the working folder, unless that is "/", and the system's include folders.
    SourceRoots(std::span<const std::string> folders, const profile::Profile& profile);

    /// Has the files of a listing checked as the profile's own are.
    void add_uses(const profile::Profile& profile, const profile::Listing& listing);

    /// Call it only for a profile that has just been recorded. It gives the profile the digests of
    /// its source files that lie under the roots, so that a later change is noticed.
    void vouch(profile::Profile& profile) const;
    /// Call it for a profile from a file, in which anyone may have named any path. Unless the user
    /// gave the folders, the working folder then yields only files whose digests the profile has,
    /// and source files that the debug info of a library on this machine names too.
    void distrust(const profile::Profile& profile, const Options& options);

    /// The text of a regular file that lies under a root once links are resolved, and has no hidden
    /// name below that root. In folders that the user gave, a path's tail is tried too.
    /// It refuses a file that shows signs of not being the one that the program was made from.
    Result<std::string> read(std::string_view path) const;
    /// Whether the file lies under a root and was changed after the program had been made from it,
    /// so that the profile's lines may have moved. `read` gives such a file's text only from
    /// folders that the user gave, so whoever shows that text must say so.
    bool is_newer(std::string_view path) const;

    /// Fills the profile's `sources`, `source_refusals` and `newer_sources` for the files that its
    /// samples have lines in. The costliest in `metric` come first, and then those of the other
    /// metrics.
    void embed(profile::Profile& profile, Index metric) const;

private:
    /// What the profile says about one source file.
    struct Use {
        /// When its code was compiled or loaded, at the latest.
        Nanoseconds read_by = INT64_MAX;
        uint32_t last_line = 0;
    };

    bool covers(std::string_view resolved) const;
    bool is_credible(const std::string& path, std::string_view resolved,
                     std::string_view text) const;
    bool has_rival(std::string_view path, std::string_view place) const;
    /// Where the file may be, the most likely first.
    std::vector<std::string> places_of(std::string_view path) const;
    Result<File> open(const std::string& place) const;
    /// `path` is the profile's name for the file at `place`.
    Result<std::string> read_at(const std::string& path, const std::string& place) const;

    /// Each ends in a slash.
    std::vector<std::string> roots_;
    bool are_given_ = false;
    Nanoseconds recorded_at_ = 0;
    /// After `distrust`, the paths for which there is only the profile's word.
    std::optional<std::set<std::string>> unconfirmed_;
    std::set<uint64_t> digests_;
    std::map<std::string, Use, std::less<>> uses_;
};

}  // namespace sonde::debuginfo
