#pragma once

#include <functional>

#include "export/part.hpp"

namespace sonde::exporter {

/// Divides a profile by kind, by service and container, and by size. Threads are summed, since the
/// server would make a series of each. There is no part if there is no sample.
Result<std::vector<Part>> split(const profile::Profile& profile, const Options& options);

/// Divides a part that a server has found too large.
Result<std::vector<Part>> split_again(const OpenedPart& part);

constexpr std::string_view kLateEnding = "_late";
/// Gives a part that is too old for the server the date `time`. So that the graphs of its service
/// stay true, it goes to one with kLateEnding, and the label `recorded_hour` says when it is from.
Result<std::vector<Part>> redate_as_late(OpenedPart part, Nanoseconds time);

using Load = std::function<Result<profile::Profile>(const std::string& path)>;
/// As `split`. A file that is a part itself keeps those of its labels that `options` do not give.
Result<std::vector<Part>> split_file(const std::string& path, const Load& load,
                                     const Options& options);

}  // namespace sonde::exporter
