#include "app/record/output/pushing.hpp"

#include "export/credentials.hpp"
#include "export/sender.hpp"
#include "export/split.hpp"
#include "os/capabilities.hpp"
#include "os/policy_clock.hpp"

namespace sonde::record {

Result<std::unique_ptr<Pushing>> Pushing::start(const exporter::Options& options,
                                                Feedback& feedback) {
    SONDE_TRY(http::Poster::create());
    SONDE_ASSIGN(exporter::Spool spool, exporter::Spool::open(options));
    auto pushing = std::make_unique<Pushing>(options, std::move(spool), feedback);
    SONDE_TRY(pushing->start_sender());
    return pushing;
}

void Pushing::give_up_privileges() const {
    // The sender talks to the network, and needs only the spool and the credentials. Under sudo,
    // those may be in the user's home.
    drop_capabilities([this] {
        auto claim = spool_.claim();
        return (claim || claim.error().code == EAGAIN) &&
               exporter::Credentials::read(options_.credentials_file);
    });
}

Result<> Pushing::start_sender() {
    auto work = [this](const std::function<bool()>& keeps_going) {
        constexpr Nanoseconds kLongestSleep = kSecond / 4;
        Clock& clock = real_clock();
        give_up_privileges();
        auto sender = exporter::Sender::create(options_, spool_, feedback_);
        if (!sender) return feedback_.note(sender.error().message);
        // A request that is under way goes on, or the server might get it twice.
        Nanoseconds deadline = INT64_MAX;
        auto has_time = [&] {
            if (deadline == INT64_MAX && !keeps_going())
                deadline = clock.now() + exporter::Sender::kLastChance;
            return clock.now() < deadline;
        };
        for (Nanoseconds next = 0; has_time() && deadline == INT64_MAX;) {
            if (clock.now() >= next) next = sender->send(INT64_MAX, has_time);
            clock.sleep(std::clamp<Nanoseconds>(next - clock.now(), 0, kLongestSleep));
        }
        if (!sender->finish(deadline, has_time)) sender->report_rest();
    };
    SONDE_ASSIGN(Background started, Background::start(work));
    sender_.emplace(std::move(started));
    return {};
}

Result<> Pushing::add(const profile::Profile& profile) const {
    SONDE_ASSIGN(std::vector<exporter::Part> parts, exporter::split(profile, options_));
    SONDE_TRY(spool_.add(parts, {}));
    return {};
}

void Pushing::poll() {
    if (sender_ && !sender_->is_done()) return;
    sender_.reset();
    if (Result<> started = start_sender(); !started)
        feedback_.note("cannot push for now: " + started.error().message);
}

}  // namespace sonde::record
