#pragma once

#include "profile/profile.hpp"

namespace sonde::exporter {

// The server's default limits for one request.
constexpr size_t kMaxPartSamples = 16'000;
constexpr size_t kMaxPartDepth = 1000;

/// The sum of a profile's samples that have one stack and one set of labels.
struct StackSum {
    Index stack = kNone;
    /// As journal/labels.hpp packs them.
    std::string_view labels;
    /// One for each metric of the excerpt.
    std::span<const int64_t> values;
};

/// A profile that has only `sums`, and only the names and lines that their stacks in `source` use.
/// It has no addresses, threads or inlining. A stack deeper than kMaxPartDepth is cut at its root
/// end, since the server would drop the leaves and give their time to a caller.
profile::Profile make_excerpt(const profile::Profile& source, std::vector<profile::Metric> metrics,
                              std::span<const StackSum> sums);

}  // namespace sonde::exporter
