#include <cmath>
#include <set>

#include "app/cli/continuous_flags.hpp"
#include "app/cli/shared_options.hpp"
#include "app/launch/signals/signals.hpp"
#include "app/record/output/journal_file.hpp"
#include "export/delivery.hpp"
#include "os/files/paths.hpp"

namespace sonde::cli {
namespace {

/// A finished profile, or the journal of a program that a signal or a crash has ended.
bool is_ready_to_push(const std::string& path) {
    if (!path.ends_with(formats::kJournalEnding)) return record::is_finished_profile(path);
    auto journal = File::open_untrusted(path);
    // An empty one may be about to be locked.
    return journal && file_size(path) != 0 && !journal->lock_holder();
}

/// A server shows no warnings, so the one who pushes has to. A watch meets the same ones in every
/// file.
class Warnings {
public:
    void tell(const profile::Profile& profile, const std::string& path, Feedback& feedback) {
        constexpr size_t kMostTold = 100;
        for (const std::string& warning : profile.recording.warnings) {
            if (told_.size() < kMostTold && told_.insert(warning).second)
                feedback.note(format("{}: warning: {}", path, printable(warning)));
        }
    }

private:
    std::set<std::string> told_;
};

class Push final : public Subcommand {
public:
    Description describe() override {
        std::vector<Option> options{
            {"FILE", "", "Profiles of any format. With none, only what waits in the spool is sent",
             Files{&paths_, false}},
            {"--watch", "DIR", "Push each profile in this folder once, as they come, until Ctrl-C",
             Folders{&folders_}},
            {"--delete", "", "With --watch, delete a file once the server has accepted it",
             &deletes_},
            {"--now", "", "Date the profiles now; a server refuses those over an hour old",
             &dates_now_},
            {"--timeout", "SECONDS", "Give up on the server after this long (60)",
             Number{&seconds_, 0.1, kLongestDuration}}};
        push_flags_.add_to(options, "--url");
        symbol_flags_.add_to(options);
        return {"push", "Send profiles to Grafana Pyroscope",
                "Credentials come from SONDE_PUSH_TOKEN, from SONDE_PUSH_USER and "
                "SONDE_PUSH_PASSWORD, or from a file.\nSONDE_PUSH_URL stands in for --url.",
                std::move(options)};
    }

    int run(Console& console) override {
        Result<> usage;
        if (folders_.size() + (paths_.empty() ? 0 : 1) > 1)
            usage = fail("give files or one --watch DIR");
        if (deletes_ && folders_.empty()) usage = fail("--delete needs --watch");
        auto options = usage ? push_flags_.settle() : usage.error();
        auto symbols = options ? symbol_flags_.settle() : options.error();
        if (!symbols) return console.fail(symbols.error().message, kUsageError);
        options->dates_now = dates_now_;
        auto is_whole = deliver(*options, *symbols, console);
        if (!is_whole) return console.fail(is_whole.error().message);
        return *is_whole ? 0 : kFailure;
    }

private:
    Result<bool> deliver(const exporter::Options& options, const debuginfo::Options& symbols,
                         Console& console) const {
        SONDE_ASSIGN(exporter::Spool spool, exporter::Spool::open(options));
        SONDE_ASSIGN(exporter::Sender sender, exporter::Sender::create(options, spool, console));
        SONDE_ASSIGN(launch::Signals signals, launch::Signals::take_over());
        bool is_stopped = false;
        auto wait = [&](Nanoseconds time) {
            if (!is_stopped && time > 0) signals.wait(time);
            is_stopped = is_stopped || signals.next();
            return !is_stopped;
        };
        exporter::Delivery delivery(options, spool, sender, wait, real_clock(), console);
        WithoutProgress quiet(console);
        Feedback& feedback = folders_.empty() ? static_cast<Feedback&>(console) : quiet;
        Warnings warnings;
        auto load = [&](const std::string& path) {
            auto loaded = record::load_profile(path, symbols, {}, feedback);
            if (loaded) warnings.tell(*loaded, path, console);
            return loaded;
        };
        if (folders_.empty())
            return delivery.push_files(paths_, load, std::llround(seconds_ * kSecond));
        if (is_same_file(folders_[0], spool.folder())) return fail("the spool cannot be watched");
        delivery.watch({folders_[0], is_ready_to_push, load, deletes_});
        return true;
    }

    std::vector<std::string> paths_;
    std::vector<std::string> folders_;
    bool deletes_ = false;
    bool dates_now_ = false;
    double seconds_ = 60;
    PushFlags push_flags_;
    SymbolFlags symbol_flags_;
};

}  // namespace

std::unique_ptr<Subcommand> make_push() { return std::make_unique<Push>(); }

}  // namespace sonde::cli
