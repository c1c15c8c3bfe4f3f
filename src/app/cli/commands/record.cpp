#include <cmath>

#include "app/cli/continuous_flags.hpp"
#include "app/cli/program_files.hpp"
#include "app/cli/sampling_flags.hpp"
#include "app/launch/command.hpp"
#include "app/record/engine_choice.hpp"
#include "app/record/engines.hpp"
#include "app/record/recording.hpp"
#include "base/poisson.hpp"
#include "formats/catalog/catalog.hpp"
#include "os/files/replacement.hpp"
#include "session/encoding.hpp"

namespace sonde::cli {
namespace {

class Record final : public Subcommand {
public:
    Description describe() override {
        Description description{
            "record",
            "Profile a command, running processes, a cgroup or the whole system",
            "Usage: sonde record [OPTIONS] [--] [VAR=value]... COMMAND [ARGUMENT]...\n"
            "       sonde record [OPTIONS] -p PID | --cgroup DIR | -a\n"
            "Exits with the command's status. Ctrl-C saves the profile.",
            {{"-d,--duration", "SECONDS",
              "Stop after this long. A command gets SIGTERM, or is ended on Windows",
              Number{&seconds_, 0.001, kLongestDuration}},
             {"-o,--output", "FILE", "Where to save; the ending picks the format (profile.json.gz)",
              &options_.output},
             {"--heap", "", "Profile the heap too, with whichever allocator the command has",
              &has_heap_},
             {"--heap-interval", "BYTES",
              "Bytes between heap samples; 1 records every block (512K)",
              Size{&options_.heap_interval}},
             {"--heap-mmap", "", "Count the command's own anonymous mappings as heap",
              &options_.counts_mappings},
             {"--provider", "NAME",
              "With ETW, mark this provider's events: NAME or GUID[:KEYWORDS[:LEVEL]] (repeatable)",
              Texts{&options_.providers}},
             {"--keep-etl", "", "With ETW, keep the kernel's log as OUTPUT.etl",
              &options_.keeps_etl},
             embed_source_option(options_.embeds_source),
             {"--iteration-count", "N", "Run the command this often, or until it fails",
              Number{&iterations_, 1, 1e9, true}},
             {"-i,--ignore-exit-code", "", "Run it again even after a failure",
              &options_.ignores_exit_code},
             {"--jit-markers", "", "Mark each function that a JIT compiler adds",
              &options_.marks_jit_code},
             {"--unlink-aux-files", "", "Delete jitdumps and marker files once they are open",
              &options_.unlinks_side_files},
             {"-v,--verbose", "", "Say how it samples, and which files it reads",
              &options_.is_verbose},
             {"-s,--save-only", "", "Save the profile, and start no server on a terminal",
              &saves_only_},
             {"--presymbolicate,--unstable-presymbolicate", "",
              "Save names with the profile, as Sonde always does", &ignored_}},
            &options_.command};
        std::vector<Option> first = sampling_flags_.describe(
            "Samples per second of CPU time (1000; 99 with --rotate or --heap, which allows 0)");
        description.options.insert(description.options.begin(), first.begin(), first.end());
        rotation_flags_.add_to(description.options);
        view_flags_.add_to(description.options);
        server_.add_to(description.options);
        runtime_flags_.add_to(description.options);
        symbol_flags_.add_to(description.options);
        return description;
    }

    int run(Console& console) override {
        if (Result<> subject = sampling_flags_.choose_subject("record"); !subject)
            return console.fail(subject.error().message, kUsageError);
        if (options_.command.empty() && iterations_ > 1)
            return console.fail("--iteration-count needs a command", kUsageError);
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
        if (Result<> sampling = choose_sampling(chosen); !sampling)
            return console.fail(sampling.error().message, kUsageError);
        options_.views = view_flags_.views();
        options_.marks_switches = view_flags_.marks_switches();
        options_.name = view_flags_.name();
        options_.iterations = static_cast<uint32_t>(iterations_);
        options_.duration = std::llround(seconds_ * kSecond);
        if (Result<> fits = record::check_options(options_); !fits)
            return console.fail(fits.error().message,
                                fits.error().cause == Cause::kInvalid ? kUsageError : kFailure);
        if (Result<> spared = check_replaced_file(); !spared)
            return console.fail(spared.error().message);
        return record_and_show(*server, console);
    }

private:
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

    Result<> choose_sampling(const formats::Format* chosen) {
        bool has_heap = has_heap_ || options_.heap_interval != 0 || options_.counts_mappings;
        if (has_heap && options_.heap_interval == 0)
            options_.heap_interval = poisson::kDefaultHeapInterval;
        if (has_heap || rotation_flags_.rotates()) options_.rate = SamplingFlags::kLowRate;
        SONDE_TRY(sampling_flags_.settle(runtime_flags_));
        if (!has_heap)
            return chosen != nullptr && chosen->name == "heap" ? fail("a .heap file needs --heap")
                                                               : Result<>();
        if (options_.command.empty())
            return fail(
                "--heap needs a command to start, since it must be loaded before the first "
                "allocation");
        if (options_.records_waits) return fail("--heap and --off-cpu need a recording each");
        if (!sampling_flags_.engine_can_record(engines::Measure::kHeap))
            return fail("--heap samples the CPU with the {} engine, not with {}",
                        record::engines_for(engines::Measure::kHeap).front(), options_.engine);
        if (options_.heap_interval > poisson::kMaxHeapInterval)
            return fail("--heap-interval is at most {}", size_text(poisson::kMaxHeapInterval));
        return {};
    }

    record::Options options_{.output = std::string(kUnset)};
    SamplingFlags sampling_flags_{options_};
    ViewFlags view_flags_;
    RotationFlags rotation_flags_;
    bool has_heap_ = false;
    double iterations_ = 1;
    double seconds_ = 0;
    bool saves_only_ = false;
    bool ignored_ = false;
    ServerFlags server_;
    RuntimeFlags runtime_flags_;
    SymbolFlags symbol_flags_;
};

}  // namespace

std::unique_ptr<Subcommand> make_record() { return std::make_unique<Record>(); }

}  // namespace sonde::cli
