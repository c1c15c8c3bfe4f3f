#include "app/cli/sampling_flags.hpp"

#include <algorithm>

#include "app/launch/command.hpp"
#include "app/record/engine_choice.hpp"
#include "os/process/tasks.hpp"

namespace sonde::cli {
namespace {

constexpr int kHighestRate = 1'000'000;

/// "auto" and this system's engines, and then the other systems', so that naming one of those gets
/// a better message than a misspelling.
std::vector<std::string> engine_names() {
    std::vector<std::string> names{"auto"};
    for (std::string_view name : record::engines_for(engines::Measure::kTime))
        names.emplace_back(name);
    for (std::string_view name : {"bpf", "perf", "signal", "timer", "etw"}) {
        if (std::ranges::count(names, name) == 0) names.emplace_back(name);
    }
    return names;
}

}  // namespace

std::vector<Option> SamplingFlags::describe(std::string rate_help) {
    return {{"-p,--pid", "PID", "Attach to this process (repeatable)", Texts{&pids_}},
            {"--subprocesses", "", "With -p, record the children that it has already too",
             &has_subprocesses_},
            {"-a,--all", "", "Record the whole system", &options_.whole_system},
            {"--cgroup", "DIR", "Record this container or service", Texts{&cgroups_}},
            {"-r,--rate", "HZ", std::move(rate_help), Number{&rate_, 0, kHighestRate}},
            {"-e,--event", "NAME", "Sample on this event, by perf's name, such as page-faults",
             Texts{&events_}},
            {"-c,--count", "N", "With -e, take a sample every N events, not at a rate",
             Number{&period_, 1, 1e15, true}},
            {"--off-cpu", "", "Record where threads wait too, as the metric wall",
             &options_.records_waits},
            {"--on-cpu", "", "Record only time on a CPU, which is the default", &is_on_cpu_},
            {"--engine", "NAME", "How to sample", Choice{&engine_, engine_names()}},
            {"--stack-copy", "BYTES",
             "The most stack to copy with a sample (all that is used; with perf, up to 65528)",
             Number{&stack_copy_, 512, 65536, true}},
            {"--include-args", "", "Add a process's arguments to its name; with =N, the first N",
             FlagOrNumber{{&arguments_, 0, 1e6, true}, 100}}};
}

Result<> SamplingFlags::choose_subject(std::string_view subcommand) {
    SONDE_ASSIGN(options_.pids, parse_pids(pids_));
    if (has_subprocesses_) options_.pids = os::with_descendants(options_.pids);
    bool has_program = launch::settle_command(options_.command);
    if (cgroups_.size() > 1)
        return fail("--cgroup takes one folder, which includes those below it");
    std::array given{!options_.command.empty(), !pids_.empty(), options_.whole_system,
                     !cgroups_.empty()};
    if (std::ranges::count(given, true) > 1) {
        return fail("{} takes only one of a command, -p, -a and --cgroup{}", subcommand,
                    given[0] && given[1] && parse_pids(std::span(options_.command).first(1))
                        ? ". Give several processes as -p 12,34"
                        : "");
    }
    if (given[0] ? !has_program : std::ranges::count(given, true) == 0)
        return fail(
            "{0} needs a command to run, as in: sonde {0} -- ./program. Or give -p PID, "
            "-a or --cgroup DIR",
            subcommand);
    if (given[3]) options_.cgroup = cgroups_[0];
    if (given[3] && options_.cgroup.empty()) return fail("--cgroup needs a folder");
    return {};
}

Result<> SamplingFlags::settle(const RuntimeFlags& runtime_flags) {
    if (engine_ != "auto") options_.engine = engine_;
    if (!engine_can_record(engines::Measure::kTime))
        return fail("this system has no {} engine", engine_);
    SONDE_TRY(choose_rate());
    SONDE_TRY(choose_event());
    SONDE_TRY(choose_runtimes(runtime_flags));
    if (is_on_cpu_ && options_.records_waits) return fail("give --on-cpu or --off-cpu, not both");
    options_.stack_copy = static_cast<uint32_t>(stack_copy_) / 8 * 8;
    options_.named_arguments = static_cast<size_t>(arguments_);
    return {};
}

bool SamplingFlags::engine_can_record(engines::Measure measure) const {
    return options_.engine.empty() ||
           std::ranges::count(record::engines_for(measure), options_.engine) != 0;
}

Result<> SamplingFlags::choose_rate() {
    constexpr double kLowestRate = 0.1;
    if (rate_ >= 0) options_.rate = rate_;
    if (options_.rate < kLowestRate && (options_.rate != 0 || options_.heap_interval == 0))
        return fail("--rate takes a number from {} to {}, not \"{}\". With --heap it may be 0",
                    kLowestRate, kHighestRate, options_.rate);
    return {};
}

Result<> SamplingFlags::choose_event() {
    if (events_.empty())
        return period_ != 0 ? fail("--count needs an event, as in -e page-faults") : Result<>();
    if (events_.size() > 1) return fail("record samples on one event at a time");
    if (period_ != 0 && rate_ >= 0) return fail("give --count or --rate, not both");
    if (options_.heap_interval != 0 || options_.records_waits)
        return fail("-e, --heap and --off-cpu need a recording each");
    if (!engine_can_record(engines::Measure::kEvents))
        return fail("only the perf engine samples on events");
    options_.event = events_[0];
    options_.period = static_cast<uint64_t>(period_);
    options_.has_rate = rate_ >= 0;
    return {};
}

Result<> SamplingFlags::choose_runtimes(const RuntimeFlags& runtime_flags) {
    SONDE_ASSIGN(runtimes::RuntimeKinds kinds, runtime_flags.settle());
    for (runtimes::RuntimeKind& kind : kinds) {
        bool is_unable =
            !options_.engine.empty() && !record::can_read_runtime(options_.engine, kind);
        std::string obstacle = !options_.event.empty() ? "-e"
                               : is_unable             ? "--engine " + engine_
                                                       : "";
        if (!obstacle.empty() && kind.is_asked_for)
            return fail("{} cannot show {}'s frames, so leave one of them out", obstacle,
                        kind.language);
        if (obstacle.empty()) options_.runtimes.push_back(std::move(kind));
    }
    return {};
}

}  // namespace sonde::cli
