#pragma once

#include "base/feedback.hpp"
#include "base/stream.hpp"
#include "sonde/perf/builder.hpp"

/// Counts events over a command or running processes.
namespace sonde::stat {

constexpr size_t kMaxEvents = 1024;
constexpr std::string_view kUsualEvents =
    "task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-"
    "misses";

/// One event's results.
struct Row {
    enum class Status : uint8_t { kCounted, kUnsupported, kDenied, kNeverRan };
    std::string name;
    std::string unit;
    Status status = Status::kCounted;
    /// Why it is not counted.
    std::string reason;
    /// It was asked for with the kernel, which this user may not count.
    bool lacks_kernel = false;
    /// One for each run in which it ran, scaled.
    std::vector<double> values;
    uint64_t time_enabled = 0;
    uint64_t time_running = 0;
};

/// Events that are opened together.
struct EventGroup {
    /// Empty if they cannot be counted.
    std::vector<perf::Builder> members;
    std::vector<Row> rows;
};

/// Each of `lists` is perf's: names and groups in braces, with commas between them. It fails only
/// for bad usage; what the machine lacks gets a status.
Result<std::vector<EventGroup>> parse_events(std::span<const std::string> lists,
                                             perf::Kernel& kernel);
/// Marks a group as not counted, because of `error` in its event `failed`.
void set_aside(EventGroup& group, const Error& error, std::string_view failed);

struct Options {
    /// One of these two.
    std::vector<std::string> command;
    std::vector<uint32_t> pids;
    uint32_t repeats = 1;
    /// How many of the command's arguments the results show.
    size_t named_arguments = 0;
    bool ignores_exit_code = false;
    /// Of each run; 0 for no limit.
    Nanoseconds duration = 0;
    /// Where the results will go, which must stay open if it is an inherited descriptor.
    std::string output;
};

struct Results {
    std::string subject;
    std::vector<Row> rows;
    /// For each run, in nanoseconds. Only a command has the last two.
    std::vector<double> elapsed;
    std::vector<double> user;
    std::vector<double> kernel;
};

/// Sets `status` to the one to exit with, also when it fails.
Result<Results> count(std::vector<EventGroup> groups, const Options& options, Feedback& feedback,
                      int& status);

Result<> write_table(const Results& results, Output& output);
Result<> write_json(const Results& results, Output& output);

}  // namespace sonde::stat
