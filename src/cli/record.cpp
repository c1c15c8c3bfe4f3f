#include <algorithm>
#include <cmath>

#include "cli/subcommand.hpp"
#include "engines/perf/events.hpp"
#include "formats/catalog/catalog.hpp"
#include "record/command.hpp"
#include "record/recording.hpp"

namespace sonde::cli {
namespace {

void print_summary(const record::Saved& saved, Console& console) {
    formats::TextOptions text{.limit = 10, .width = 160};
    fit_to(Stream::kError, text);
    if (!saved.profile.stacks.empty()) {
        std::ignore = console.write(as_bytes("\n"));
        std::ignore = formats::write_top(saved.profile, text, console);
        std::ignore = console.write(as_bytes("\n"));
    }
    for (const std::string& line : formats::summarize(saved.profile, text.metric))
        console.note(line);
    console.note("saved " + saved.path);
}

class Record final : public Subcommand {
public:
    Description describe() override {
        constexpr double kYear = 365 * 86400;
        return {
            "record",
            "Run a command and profile it, with its threads and children",
            "Usage: sonde record [OPTIONS] [--] [VAR=value]... COMMAND [ARGUMENT]...\n"
            "Exits with the command's status. Ctrl-C saves the profile.",
            {{"-r,--rate", "HZ", "Samples per second of CPU time (1000)",
              Number{&options_.rate, 0.1, 1e6}},
             {"-d,--duration", "SECONDS", "Stop after this long, and send the command SIGTERM",
              Number{&seconds_, 0.001, kYear}},
             {"-o,--output", "FILE", "Where to save; the ending picks the format (profile.json.gz)",
              &options_.output},
             {"-s,--save-only", "",
              "Save the profile and start nothing else, as this version always does", &save_only_},
             {"-n,--no-open", "", "Open no browser, as this version never does", &save_only_},
             {"--engine", "NAME", "How to sample", Choice{&engine_, {"auto", "perf", "signal"}}},
             {"--stack-copy", "BYTES",
              "Stack to copy with each sample (the most that fits, up to 65528)",
              Number{&stack_copy_, 512, 65536, true}},
             symbol_folders_option(options_.symbol_folders)},
            &options_.command};
    }

    int run(Console& console) override {
        if (std::ranges::all_of(options_.command, record::is_assignment)) {
            return console.fail("record needs a command to run, as in: sonde record -- ./program",
                                kUsageError);
        }
        if (formats::format_for(options_.output) == nullptr &&
            !options_.output.ends_with(formats::kJournalEnding)) {
            return console.fail(
                format(
                    "cannot tell which format \"{}\" should have. Use one of the endings {} or {}",
                    options_.output, formats::known_endings(), formats::kJournalEnding),
                kUsageError);
        }
        if (engine_ == "signal") options_.engine = record::Engine::kSignal;
        options_.duration = std::llround(seconds_ * kSecond);
        options_.stack_copy =
            std::min(static_cast<uint32_t>(stack_copy_) / 8 * 8, engines::kMaxStackCopy);
        return record::record_command(options_, console, [&](const Result<record::Saved>& saved) {
            saved ? print_summary(*saved, console) : console.note(saved.error().message);
        });
    }

private:
    record::Options options_;
    double seconds_ = 0;
    double stack_copy_ = 0;
    std::string engine_;
    bool save_only_ = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_record() { return std::make_unique<Record>(); }

}  // namespace sonde::cli
