#include "app/stat/stat.hpp"

#include <cmath>

#include "app/cli/program_files.hpp"
#include "app/cli/subcommand.hpp"
#include "app/launch/command.hpp"

namespace sonde::cli {
namespace {

class Stat final : public Subcommand {
public:
    Description describe() override {
        return {
            "stat",
            "Count events, such as cycles and page faults, over a command or running processes",
            "Usage: sonde stat [OPTIONS] [--] [VAR=value]... COMMAND [ARGUMENT]...\n"
            "       sonde stat [OPTIONS] -p PID\n"
            "The table goes to standard error, and JSON to standard output. Exits with the "
            "command's status.",
            {{"-e,--event", "NAMES",
              "Count these, by perf's names, with commas between them (repeatable)",
              Texts{&events_}},
             {"-p,--pid", "PID", "Count this process (repeatable)", Texts{&pids_}},
             {"-r,--repeat", "N", "Run this often, and show the spread",
              Number{&repeats_, 1, 1e6, true}},
             {"-d,--duration", "SECONDS", "End each run after this long. A command gets SIGTERM",
              Number{&seconds_, 0.001, kLongestDuration}},
             {"-i,--ignore-exit-code", "", "Run it again even after a failure",
              &options_.ignores_exit_code},
             {"--include-args", "", "Show the command's arguments; with =N, the first N",
              FlagOrNumber{{&arguments_, 0, 1e6, true}, 100}},
             {"--json", "", "Write JSON", &as_json_},
             {"-o,--output", "FILE", "Write to this file", &output_}},
            &options_.command};
    }

    int run(Console& console) override {
        auto groups = settle();
        if (!groups) return console.fail(groups.error().message, kUsageError);
        bool to_console = output_.empty() && !as_json_;
        if (output_ == "-") output_.clear();
        Result<> writable = check_output(output_, {});
        if (writable) writable = check_spares_program(output_, options_.command, options_.pids);
        if (!writable) return console.fail(writable.error().message);
        options_.output = output_.empty() && !to_console ? "/dev/stdout" : output_;
        int status = 0;
        auto results = stat::count(*std::move(groups), options_, console, status);
        if (!results) return console.fail(results.error().message, status);
        auto write = [&](Output& output) {
            return as_json_ ? write_json(*results, output) : write_table(*results, output);
        };
        Result<> written = to_console ? write(console) : write_out(output_, write);
        return written ? status
                       : console.fail(written.error().message, status != 0 ? status : kFailure);
    }

private:
    Result<std::vector<stat::EventGroup>> settle() {
        SONDE_ASSIGN(options_.pids, parse_pids(pids_));
        if (!options_.command.empty() && !pids_.empty())
            return fail("stat takes a command or -p, not both");
        if (pids_.empty() && !launch::settle_command(options_.command))
            return fail(
                "stat needs a command to run, as in: sonde stat -- ./program. Or give -p PID");
        if (!pids_.empty() && repeats_ > 1 && seconds_ == 0)
            return fail("with -p, --repeat needs a --duration for each run");
        options_.repeats = static_cast<uint32_t>(repeats_);
        options_.named_arguments = static_cast<size_t>(arguments_);
        options_.duration = std::llround(seconds_ * kSecond);
        if (events_.empty()) events_.emplace_back(stat::kUsualEvents);
        return stat::parse_events(events_, perf::Kernel::system());
    }

    stat::Options options_;
    std::vector<std::string> events_;
    std::vector<std::string> pids_;
    double repeats_ = 1;
    double arguments_ = 0;
    double seconds_ = 0;
    bool as_json_ = false;
    std::string output_;
};

}  // namespace

std::unique_ptr<Subcommand> make_stat() { return std::make_unique<Stat>(); }

}  // namespace sonde::cli
