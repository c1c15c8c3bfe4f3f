#include "app/record/snapshot.hpp"

#include "app/cli/shared_options.hpp"

namespace sonde::cli {
namespace {

class Snapshot final : public Subcommand {
public:
    Description describe() override {
        Description description{"snapshot",
                                "Print the stack of every thread of a running process",
                                "Each stack has its innermost function first.",
                                {{"-p,--pid", "PID", "The process", Texts{&pids_}},
                                 {"--json", "", "Write JSON", &as_json_}}};
        runtime_flags_.add_to(description.options);
        symbol_flags_.add_to(description.options);
        return description;
    }

    int run(Console& console) override {
        auto pids = parse_pids(pids_);
        if (!pids) return console.fail(pids.error().message, kUsageError);
        if (pids->size() != 1)
            return console.fail("snapshot needs one process, as in: sonde snapshot -p 1234",
                                kUsageError);
        auto symbols = symbol_flags_.settle();
        if (!symbols) return console.fail(symbols.error().message, kUsageError);
        auto kinds = runtime_flags_.settle();
        if (!kinds) return console.fail(kinds.error().message, kUsageError);
        Result<> status = write(pids->front(), *symbols, *kinds, console);
        return status ? 0 : console.fail(status.error().message);
    }

private:
    Result<> write(uint32_t pid, const debuginfo::Options& symbols,
                   const runtimes::RuntimeKinds& kinds, Console& console) const {
        SONDE_ASSIGN(formats::Snapshot snapshot,
                     record::take_snapshot(pid, symbols, kinds, console));
        console.clear();
        for (const std::string& warning : snapshot.profile.recording.warnings)
            console.note("warning: " + warning);
        SONDE_ASSIGN(File out, File::standard_output());
        return as_json_ ? write_snapshot_json(snapshot, out) : write_snapshot_text(snapshot, out);
    }

    std::vector<std::string> pids_;
    bool as_json_ = false;
    RuntimeFlags runtime_flags_;
    SymbolFlags symbol_flags_;
};

}  // namespace

std::unique_ptr<Subcommand> make_snapshot() { return std::make_unique<Snapshot>(); }

}  // namespace sonde::cli
