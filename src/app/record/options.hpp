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
    /// Its ending must be a format's or a journal's. With rotation it is a pattern, or empty if the
    /// profiles are only pushed.
    std::string output = "profile.json.gz";
    /// The length of a period; 0 for one profile.
    Nanoseconds rotation = 0;
    /// Periods end at whole numbers of them from this moment.
    Nanoseconds rotation_origin = 0;
    session::Quota quota;
    /// For Sonde's own CPU time, in percent of the machine; 0 for no limit.
    double cpu_budget = 0;
    std::optional<exporter::Options> push;
    /// 0, with the heap, for no CPU samples.
    double rate = 1000;
    /// perf's name for what to sample on, if it is not CPU time.
    std::string event;
    /// Events between samples; 0 for the event's usual way, or for `rate` if that was given.
    uint64_t period = 0;
    bool has_rate = false;
    /// ETW's user-mode providers, as the user has spelt them.
    std::vector<std::string> providers;
    bool keeps_etl = false;
    /// 0 to leave the heap alone.
    uint64_t heap_interval = 0;
    bool counts_mappings = false;
    runtimes::RuntimeKinds runtimes;
    /// 0 for no limit.
    Nanoseconds duration = 0;
    /// 0 to fit the rings.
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

    /// A command is in Sonde's own container, and one profile is mostly read where it was taken.
    bool labels_containers() const { return command.empty() && (rotation != 0 || push); }
};

}  // namespace sonde::record
