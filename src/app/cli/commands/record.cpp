#include <algorithm>
#include <cmath>

#include "app/cli/continuous_flags.hpp"
#include "app/cli/program_files.hpp"
#include "app/cli/shared_options.hpp"
#include "app/launch/command.hpp"
#include "app/record/engine_choice.hpp"
#include "app/record/engines.hpp"
#include "app/record/recording.hpp"
#include "base/poisson.hpp"
#include "formats/catalog/catalog.hpp"
#include "os/files/replacement.hpp"
#include "os/process/tasks.hpp"
#include "session/encoding.hpp"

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

class Record final : public Subcommand {
public:
    Description describe() override {
        Description description{
            "record",
            "Profile a command, running processes, a cgroup or the whole system",
            "Usage: sonde record [OPTIONS] [--] [VAR=value]... COMMAND [ARGUMENT]...\n"
            "       sonde record [OPTIONS] -p PID | --cgroup DIR | -a\n"
            "Exits with the command's status. Ctrl-C saves the profile.",
            {{"-p,--pid", "PID", "Attach to this process (repeatable)", Texts{&pids_}},
             {"--subprocesses", "", "With -p, record the children that it has already too",
              &has_subprocesses_},
             {"-a,--all", "", "Record the whole system", &options_.whole_system},
             {"--cgroup", "DIR", "Record this container or service", Texts{&cgroups_}},
             {"-r,--rate", "HZ",
              "Samples per second of CPU time (1000; 99 with --rotate or --heap, which allows 0)",
              Number{&rate_, 0, kHighestRate}},
             {"-e,--event", "NAME", "Sample on this event, by perf's name, such as page-faults",
              Texts{&events_}},
             {"-c,--count", "N", "With -e, take a sample every N events, not at a rate",
              Number{&period_, 1, 1e15, true}},
             {"-d,--duration", "SECONDS",
              "Stop after this long. A command gets SIGTERM, or is ended on Windows",
              Number{&seconds_, 0.001, kLongestDuration}},
             {"-o,--output", "FILE", "Where to save; the ending picks the format (profile.json.gz)",
              &options_.output},
             {"--off-cpu", "", "Record where threads wait too, as the metric wall",
              &options_.records_waits},
             {"--on-cpu", "", "Record only time on a CPU, which is the default", &is_on_cpu_},
             {"--heap", "", "Profile the heap too, with whichever allocator the command has",
              &has_heap_},
             {"--heap-interval", "BYTES",
              "Bytes between heap samples; 1 records every block (512K)",
              Size{&options_.heap_interval}},
             {"--heap-mmap", "", "Count the command's own anonymous mappings as heap",
              &options_.counts_mappings},
             {"--engine", "NAME", "How to sample", Choice{&engine_, engine_names()}},
             {"--provider", "NAME",
              "With ETW, mark this provider's events: NAME or GUID[:KEYWORDS[:LEVEL]] (repeatable)",
              Texts{&options_.providers}},
             {"--keep-etl", "", "With ETW, keep the kernel's log as OUTPUT.etl",
              &options_.keeps_etl},
             {"--stack-copy", "BYTES",
              "The most stack to copy with a sample (all that is used; with perf, up to 65528)",
              Number{&stack_copy_, 512, 65536, true}},
             embed_source_option(options_.embeds_source),
             {"--iteration-count", "N", "Run the command this often, or until it fails",
              Number{&iterations_, 1, 1e9, true}},
             {"-i,--ignore-exit-code", "", "Run it again even after a failure",
              &options_.ignores_exit_code},
             {"--jit-markers", "", "Mark each function that a JIT compiler adds",
              &options_.marks_jit_code},
             {"--include-args", "", "Add a process's arguments to its name; with =N, the first N",
              FlagOrNumber{{&arguments_, 0, 1e6, true}, 100}},
             {"--unlink-aux-files", "", "Delete jitdumps and marker files once they are open",
              &options_.unlinks_side_files},
             {"-v,--verbose", "", "Say how it samples, and which files it reads",
              &options_.is_verbose},
             {"-s,--save-only", "", "Save the profile, and start no server on a terminal",
              &saves_only_},
             {"--presymbolicate,--unstable-presymbolicate", "",
              "Save names with the profile, as Sonde always does", &ignored_}},
            &options_.command};
        rotation_flags_.add_to(description.options);
        view_flags_.add_to(description.options);
        server_.add_to(description.options);
        runtime_flags_.add_to(description.options);
        symbol_flags_.add_to(description.options);
        return description;
    }

    int run(Console& console) override {
        if (Result<> subject = choose_subject(); !subject)
            return console.fail(subject.error().message, kUsageError);
        bool names_output = options_.output != kUnset;
        if (Result<> settled = rotation_flags_.settle(options_); !settled)
            return console.fail(settled.error().message, kUsageError);
        auto symbols = symbol_flags_.settle();
        auto server = symbols ? server_.settle(*symbols) : symbols.error();
        if (!server) return console.fail(server.error().message, kUsageError);
        options_.symbols = *symbols;
        options_.source_folders = server->source_folders;
        const formats::Format* chosen = formats::format_for(options_.output);
        if (options_.embeds_source && (chosen == nullptr || chosen->name != "html"))
            return console.fail("--embed-source needs an HTML file, as in -o profile.html",
                                kUsageError);
        if (auto known = session::Encoding::of(options_.output, formats::all_formats());
            names_output && !known)
            return console.fail(known.error().message, kUsageError);
        if (engine_ != "auto") options_.engine = engine_;
        if (!engine_can_record(engines::Measure::kTime))
            return console.fail(format("this system has no {} engine", engine_), kUsageError);
        if (Result<> chosen_rates = choose_rates(chosen); !chosen_rates)
            return console.fail(chosen_rates.error().message, kUsageError);
        if (Result<> event = choose_event(); !event)
            return console.fail(event.error().message, kUsageError);
        if (Result<> runtimes = choose_runtimes(); !runtimes)
            return console.fail(runtimes.error().message, kUsageError);
        if (is_on_cpu_ && options_.records_waits)
            return console.fail("give --on-cpu or --off-cpu, not both", kUsageError);
        options_.views = view_flags_.views();
        options_.marks_switches = view_flags_.marks_switches();
        options_.name = view_flags_.name();
        options_.iterations = static_cast<uint32_t>(iterations_);
        options_.named_arguments = static_cast<size_t>(arguments_);
        options_.duration = std::llround(seconds_ * kSecond);
        options_.stack_copy = static_cast<uint32_t>(stack_copy_) / 8 * 8;
        if (Result<> fits = record::check_options(options_); !fits)
            return console.fail(fits.error().message,
                                fits.error().cause == Cause::kInvalid ? kUsageError : kFailure);
        if (Result<> spared = check_replaced_file(); !spared)
            return console.fail(spared.error().message);
        return record_and_show(*server, console);
    }

private:
    /// True for the automatic choice.
    bool engine_can_record(engines::Measure measure) const {
        return options_.engine.empty() ||
               std::ranges::count(record::engines_for(measure), options_.engine) != 0;
    }

    Result<> check_replaced_file() const {
        const std::string& output = options_.output;
        if (options_.rotation != 0) return {};
        // A profile amid the command's output would spoil both.
        if (auto stream = redirection_of(output))
            return fail(
                "{} is redirected to descriptor {}, and what it holds would be lost. Write to "
                "another file",
                output, stream->descriptor);
        SONDE_TRY(check_spares_program(output, options_.command, options_.pids));
        return check_output(output, {});
    }

    int record_and_show(const serve::Options& server, Console& console) const {
        std::optional<profile::Profile> recorded;
        int status = record::record(options_, console, [&](Result<record::Saved> saved) {
            if (!saved) return console.note(saved.error().message);
            print_summary(saved->profile, 0, saved->path, console);
            recorded = std::move(saved->profile);
        });
        if (!recorded || recorded->stacks.empty() || saves_only_ || !is_terminal(Stream::kError) ||
            !launch::may_keep_terminal())
            return status;
        // The profile is saved, so the status stays the command's.
        if (Result<> served = serve::serve(*recorded, server, console); !served)
            console.note(served.error().message);
        return status;
    }

    Result<> choose_rates(const formats::Format* chosen) {
        constexpr double kLowRate = 99;
        constexpr double kLowestRate = 0.1;
        has_heap_ = has_heap_ || options_.heap_interval != 0 || options_.counts_mappings;
        if (rate_ >= 0 || has_heap_ || rotation_flags_.rotates())
            options_.rate = rate_ >= 0 ? rate_ : kLowRate;
        if (options_.rate < kLowestRate && (options_.rate != 0 || !has_heap_))
            return fail("--rate takes a number from {} to {}, not \"{}\". With --heap it may be 0",
                        kLowestRate, kHighestRate, options_.rate);
        if (!has_heap_)
            return chosen != nullptr && chosen->name == "heap" ? fail("a .heap file needs --heap")
                                                               : Result<>();
        if (options_.command.empty())
            return fail(
                "--heap needs a command to start, since it must be loaded before the first "
                "allocation");
        if (options_.records_waits) return fail("--heap and --off-cpu need a recording each");
        if (!engine_can_record(engines::Measure::kHeap))
            return fail("--heap samples the CPU with the {} engine, not with {}",
                        record::engines_for(engines::Measure::kHeap).front(), engine_);
        if (options_.heap_interval == 0) options_.heap_interval = poisson::kDefaultHeapInterval;
        if (options_.heap_interval > poisson::kMaxHeapInterval)
            return fail("--heap-interval is at most {}", size_text(poisson::kMaxHeapInterval));
        return {};
    }

    Result<> choose_event() {
        if (events_.empty())
            return period_ != 0 ? fail("--count needs an event, as in -e page-faults") : Result<>();
        if (events_.size() > 1) return fail("record samples on one event at a time");
        if (period_ != 0 && rate_ >= 0) return fail("give --count or --rate, not both");
        if (has_heap_ || options_.records_waits)
            return fail("-e, --heap and --off-cpu need a recording each");
        if (!engine_can_record(engines::Measure::kEvents))
            return fail("only the perf engine samples on events");
        options_.event = events_[0];
        options_.period = static_cast<uint64_t>(period_);
        options_.has_rate = rate_ >= 0;
        return {};
    }

    Result<> choose_runtimes() {
        SONDE_ASSIGN(runtimes::RuntimeKinds kinds, runtime_flags_.settle());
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

    Result<> choose_subject() {
        SONDE_ASSIGN(options_.pids, parse_pids(pids_));
        if (has_subprocesses_) options_.pids = os::with_descendants(options_.pids);
        bool has_program = launch::settle_command(options_.command);
        if (cgroups_.size() > 1)
            return fail("--cgroup takes one folder, which includes those below it");
        std::array given{!options_.command.empty(), !pids_.empty(), options_.whole_system,
                         !cgroups_.empty()};
        if (std::ranges::count(given, true) > 1) {
            return fail("record takes only one of a command, -p, -a and --cgroup{}",
                        given[0] && given[1] && parse_pids(std::span(options_.command).first(1))
                            ? ". Give several processes as -p 12,34"
                            : "");
        }
        if (given[0] ? !has_program : std::ranges::count(given, true) == 0)
            return fail(
                "record needs a command to run, as in: sonde record -- ./program. Or give -p PID, "
                "-a or --cgroup DIR");
        if (!given[0] && iterations_ > 1) return fail("--iteration-count needs a command");
        if (given[3]) options_.cgroup = cgroups_[0];
        if (given[3] && options_.cgroup.empty()) return fail("--cgroup needs a folder");
        return {};
    }

    record::Options options_{.output = std::string(kUnset)};
    std::vector<std::string> pids_;
    std::vector<std::string> cgroups_;
    ViewFlags view_flags_;
    RotationFlags rotation_flags_;
    bool has_heap_ = false;
    /// Negative unless it is given.
    double rate_ = -1;
    std::vector<std::string> events_;
    double period_ = 0;
    double iterations_ = 1;
    double arguments_ = 0;
    double seconds_ = 0;
    double stack_copy_ = 0;
    std::string engine_ = "auto";
    bool saves_only_ = false;
    bool ignored_ = false;
    ServerFlags server_;
    bool has_subprocesses_ = false;
    bool is_on_cpu_ = false;
    RuntimeFlags runtime_flags_;
    SymbolFlags symbol_flags_;
};

}  // namespace

std::unique_ptr<Subcommand> make_record() { return std::make_unique<Record>(); }

}  // namespace sonde::cli
