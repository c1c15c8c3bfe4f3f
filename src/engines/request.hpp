#pragma once

#include <functional>

#include "base/units.hpp"
#include "engines/abilities.hpp"
#include "os/files/file.hpp"
#include "runtimes/runtime.hpp"

namespace sonde::engines {

/// Starts the command for an engine, which may have to add to its environment first.
class Launcher {
public:
    virtual ~Launcher() = default;

    /// Creates the command's process, which waits before its exec, and returns its pid. The process
    /// replaces any that was prepared for another engine. On Windows the process is made to load
    /// `library`, and the pid is 0 if the program cannot run; the driver reports that later.
    virtual Result<uint32_t> prepare(std::span<const std::string> words,
                                     const std::string& library) = 0;
    /// Has descendants that outlive their parent become our children, so that they can be found.
    virtual void adopt_orphans() = 0;
    /// The CPU time that the command and its descendants have used so far, by the scheduler's
    /// count.
    virtual Nanoseconds cpu_time() = 0;
};

/// What is to be recorded. An engine copies what it needs; what the pointers refer to outlives it.
struct Request {
    // The choice of engine reads only these four.
    /// The name that the user gave; empty for the automatic choice.
    std::string_view engine;
    Scope scope = Scope::kCommand;
    Measure measure = Measure::kTime;
    EnumSet<Feature> wanted_features;

    /// For Scope::kCommand: VAR=value words, the program, and its arguments.
    std::span<const std::string> command;
    Launcher* launcher = nullptr;
    /// For Scope::kProcesses. For Scope::kSelf, the one pid under which the tracker knows us.
    std::vector<uint32_t> pids;
    /// For Scope::kCgroup: its folder.
    std::string cgroup;
    /// For Scope::kSelf: the process is a forked child, which may exit within milliseconds.
    bool may_be_brief = false;
    /// For Scope::kSelf: each new thread calls `in_process::register_thread`.
    bool threads_register = false;

    /// In Hz; 0 for Measure::kHeap.
    double rate = 0;
    /// Whether the user gave the rate.
    bool has_rate = false;
    /// For Measure::kEvents: perf's name for the event.
    std::string event;
    /// Events between samples; 0 for the event's default, or for `rate` if that was given.
    uint64_t event_period = 0;
    /// The mean number of bytes between heap samples; 0 for none.
    uint64_t heap_interval = 0;
    bool counts_mappings = false;
    /// Bytes of stack to copy with each sample; 0 for the most that fit.
    uint32_t stack_copy = 0;
    /// The runtimes whose frames to show. Only an external engine reads them.
    runtimes::RuntimeKinds runtimes;

    /// ETW's user-mode providers, as the user has spelt them.
    std::span<const std::string> providers;
    bool keeps_etl = false;
    /// Creates a new file beside the profile, with the given ending.
    std::function<Result<File>(std::string_view ending)> create_beside_output;

    /// The length of a period, or 0, and the moment from which periods count.
    Nanoseconds rotation = 0;
    Nanoseconds rotation_origin = 0;
    /// For processes that sample themselves, in percent of the machine; 0 for no limit.
    double cpu_budget = 0;
    bool is_verbose = false;

    bool is_automatic() const { return engine.empty(); }
};

}  // namespace sonde::engines
