#include <cmath>

#include "app/cli/sampling_flags.hpp"
#include "app/record/engines.hpp"
#include "app/top/top.hpp"
#include "session/encoding.hpp"

namespace sonde::cli {
namespace {

class Top final : public Subcommand {
public:
    Description describe() override {
        std::vector<Option> options = sampling_flags_.describe(
            "Samples per second of CPU time (1000; 99 with -a or --cgroup)");
        options.push_back({"--window", "SECONDS", "How far back the recent figures reach (5)",
                           Number{&window_, 1, 60}});
        options.push_back({"-o,--output", "FILE",
                           "Where the key s saves; a name that is taken gets a number "
                           "(profile.json.gz)",
                           &options_.output});
        runtime_flags_.add_to(options);
        symbol_flags_.add_to(options);
        return {"top", "Watch functions, threads and callers live in the terminal",
                "Usage: sonde top [OPTIONS] [--] [VAR=value]... COMMAND [ARGUMENT]...\n"
                "       sonde top [OPTIONS] -p PID | --cgroup DIR | -a\n"
                "The key ? lists the keys, s saves what is shown, and q quits. A command's output "
                "is printed then. Exits with the command's status.",
                std::move(options), &options_.command};
    }

    int run(Console& console) override {
        if (Result<> settled = settle(); !settled)
            return console.fail(settled.error().message, kUsageError);
        if (Result<> fits = record::check_options(options_); !fits)
            return console.fail(fits.error().message,
                                fits.error().cause == Cause::kInvalid ? kUsageError : kFailure);
        if (Result<> writable = check_named_output(); !writable)
            return console.fail(writable.error().message);
        Result<int> status = top::run(options_, std::llround(window_ * kSecond), console);
        return status ? *status : console.fail(status.error().message);
    }

private:
    /// The default is not checked, since most views are never saved.
    Result<> check_named_output() const {
        bool is_named = options_.output != record::Options().output;
        return is_named && !file_size(options_.output) ? check_output(options_.output, {})
                                                       : Result<>();
    }

    Result<> settle() {
        SONDE_TRY(sampling_flags_.choose_subject("top"));
        if (options_.whole_system || !options_.cgroup.empty())
            options_.rate = SamplingFlags::kLowRate;
        SONDE_TRY(sampling_flags_.settle(runtime_flags_));
        SONDE_ASSIGN(options_.symbols, symbol_flags_.settle());
        SONDE_ASSIGN(auto encoding, session::Encoding::of(options_.output, formats::all_formats()));
        if (encoding.is_journal() || encoding.format->name == "heap")
            return fail("top cannot save a {} file. Try -o profile.json.gz", encoding.ending);
        return {};
    }

    record::Options options_;
    SamplingFlags sampling_flags_{options_};
    double window_ = 5;
    RuntimeFlags runtime_flags_;
    SymbolFlags symbol_flags_;
};

}  // namespace

std::unique_ptr<Subcommand> make_top() { return std::make_unique<Top>(); }

}  // namespace sonde::cli
