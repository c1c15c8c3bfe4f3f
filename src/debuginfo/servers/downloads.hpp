#pragma once

#include <set>

#include "base/feedback.hpp"
#include "debuginfo/options.hpp"

namespace sonde::debuginfo {

/// Files from symbol servers, by way of a cache that never holds a partial or a wrong one.
class Downloads {
public:
    static constexpr uint64_t kMaxFileSize = 16 * kGiB;
    /// For each of Sonde's own folders. One that the user names is never pruned.
    static constexpr uint64_t kCapacity = 10 * kGiB;

    struct Wanted {
        /// The name of the kind of server, and of its folder in Sonde's cache.
        std::string_view kind;
        const Options::Servers& servers;
        /// Its path below a server's root. The parts may come from a stranger's profile.
        std::vector<std::string> path;
        /// For the line of progress.
        std::string_view title;
        /// Whether a file has the identity that was asked for.
        std::function<bool(const std::shared_ptr<object::Source>&)> is_right;
    };

    Downloads(double timeout_seconds, Feedback& feedback)
        : timeout_seconds_(timeout_seconds), feedback_(feedback) {}

    /// Null if nobody has it. A server that fails is not asked again.
    std::shared_ptr<object::Source> get(const Wanted& wanted);
    std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

private:
    Result<std::shared_ptr<object::Source>> download(const Wanted& wanted, const std::string& url,
                                                     const std::string& cached);

    double timeout_seconds_;
    Feedback& feedback_;
    std::set<std::string> failed_;
    bool is_interrupted_ = false;
    std::vector<std::string> warnings_;
};

/// Whether a text from a profile can be one part of a path without leading elsewhere.
bool is_plain_name(std::string_view name);

}  // namespace sonde::debuginfo
