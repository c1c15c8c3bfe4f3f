#pragma once

#include <string>
#include <vector>

#include "base/units.hpp"
#include "debuginfo/options.hpp"
#include "export/options.hpp"
#include "runtimes/runtime.hpp"
#include "session/series.hpp"

namespace sonde::record {

struct Options {
    // Exactly one of these four says what to record.
    /// VAR=value words, the program, and its arguments.
    std::vector<std::string> command;
    std::vector<uint32_t> pids;
    bool whole_system = false;
    std::string cgroup;

    /// The name of one of `engine_kinds`; empty for the automatic choice.
    std::string engine;
    /// The output's path. Its ending must be a format's or a journal's. With rotation it is a
    /// pattern, or empty if the profiles are only pushed.
    std::string output = "profile.json.gz";
    /// The length of a period; 0 for one profile.
    Nanoseconds rotation = 0;
    /// Periods end at this time plus a multiple of `rotation`.
    Nanoseconds rotation_origin = 0;
    session::Quota quota;
    /// The limit on Sonde's own CPU time, in percent of the machine; 0 for no limit.
    double cpu_budget = 0;
    std::optional<exporter::Options> push;
    /// Samples per second. 0 turns CPU samples off when the heap is profiled.
    double rate = 1000;
    /// perf's name for what to sample on, if it is not CPU time.
    std::string event;
    /// Events between samples; 0 for the event's usual way, or for `rate` if that was given.
    uint64_t period = 0;
    bool has_rate = false;
    /// ETW's user-mode providers, as the user has spelt them.
    std::vector<std::string> providers;
    bool keeps_etl = false;
    /// The mean number of bytes between heap samples; 0 for no heap profiling.
    uint64_t heap_interval = 0;
    bool counts_mappings = false;
    runtimes::RuntimeKinds runtimes;
    /// 0 for no limit.
    Nanoseconds duration = 0;
    /// The bytes of stack to copy with each sample; 0 to choose by the size of the ring buffers.
    uint32_t stack_copy = 0;
    debuginfo::Options symbols;
    bool embeds_source = false;
    std::vector<std::string> source_folders;
    bool records_waits = false;
    uint32_t iterations = 1;
    bool ignores_exit_code = false;
    /// Bits of trace::View.
    uint32_t views = 0;
    bool marks_switches = false;
    bool marks_jit_code = false;
    bool unlinks_side_files = false;
    /// How many of a process's arguments go into its name.
    size_t named_arguments = 0;
    std::string name;
    bool is_verbose = false;
    /// The caller is testing the engine, so its refusal is reported as the bare cause.
    bool is_trial = false;

    /// Whether samples get a container label. A launched command is in Sonde's own container, and a
    /// single profile is usually read where it was recorded, so neither needs one.
    bool labels_containers() const { return command.empty() && (rotation != 0 || push); }
};

}  // namespace sonde::record
