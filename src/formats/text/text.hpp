#pragma once

#include "base/stream.hpp"
#include "profile/profile.hpp"

/// Reports for people. Whatever a profile names is shown with control characters escaped.
namespace sonde::formats {

struct TextOptions {
    Index metric = 0;
    /// The most rows of `top` and `lines`, and the most functions of `callers`; 0 for all.
    size_t limit = 30;
    /// `tree` and `callers` leave out what is below this share of the total.
    double min_percent = 0.5;
    /// Cuts lines to this many columns; 0 for never.
    size_t width = 0;
    bool color = false;
    /// Shows functions by the names that the profile has, and not by short ones.
    bool full_names = false;
};

/// Functions by their own time.
Result<> write_top(const profile::Profile& profile, const TextOptions& options, Output& output);
/// Source lines by their own time.
Result<> write_lines(const profile::Profile& profile, const TextOptions& options, Output& output);
/// Each label's values by their time.
Result<> write_labels(const profile::Profile& profile, const TextOptions& options, Output& output);
/// Calls from the roots down.
Result<> write_tree(const profile::Profile& profile, const TextOptions& options, Output& output);
/// The hottest functions, each with the calls that lead to it.
Result<> write_callers(const profile::Profile& profile, const TextOptions& options, Output& output);

/// Processes, and threads, by their time.
Result<> write_processes(const profile::Profile& profile, const TextOptions& options,
                         Output& output);
Result<> write_threads(const profile::Profile& profile, const TextOptions& options, Output& output);

/// The totals, functions, lines and threads, for scripts. docs/reports.md lists its keys.
Result<> write_json_report(const profile::Profile& profile, const TextOptions& options,
                           Output& output);

enum class Grouping : uint8_t { kProcess, kThread, kWait };
using Report = Result<> (*)(const profile::Profile&, const TextOptions&, Output&);
/// One report for each group, the busiest first, with shares of that group's own time.
Result<> write_sections(const profile::Profile& whole, Grouping grouping,
                        const TextOptions& options, Report report, Output& output);
/// Gives each stack its group as a new root.
void put_groups_at_roots(profile::Profile& profile, Grouping grouping);

/// What a report calls each of the profile's functions: its short name, or its full one.
std::vector<std::string> shown_names(const profile::Profile& profile, const TextOptions& options);

struct SampleCounts {
    uint64_t all = 0;
    uint64_t cut = 0;
    /// A file can claim more than a whole number holds.
    double lost = 0;
};
/// Of several events, only those of `metric` count if it is given.
SampleCounts count_samples(const profile::Profile& profile, Index metric = kNone);

/// How far the profile can be trusted: sampled against real CPU time, and all that was lost or cut.
/// The first line is the totals.
std::vector<std::string> summarize(const profile::Profile& profile, Index metric);
/// Those lines of the summary that hold for every metric.
std::vector<std::string> list_losses_and_warnings(const profile::Recording& recording);

}  // namespace sonde::formats
