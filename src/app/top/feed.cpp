#include "app/top/feed.hpp"

#include <csignal>
#include <stdexcept>

#include "app/record/output/finish.hpp"
#include "in_process/state/process.hpp"

namespace sonde::top {
namespace {

/// Ends the naming once nobody waits for it, since a large debug file or a server can take minutes.
class UntilAbandoned final : public Feedback {
public:
    explicit UntilAbandoned(const std::function<bool()>& keeps_going) : keeps_going_(keeps_going) {}

    void progress(std::string_view /*task*/, uint64_t /*done*/, uint64_t /*total*/) override {
        if (!keeps_going_()) throw std::runtime_error("abandoned");
    }

private:
    const std::function<bool()>& keeps_going_;
};

/// Returns what went wrong, or nothing.
std::string write_with_names(const session::Period& period, File& tray,
                             const std::function<bool()>& keeps_going) {
    session::Period watched = period;
    watched.symbolizer = [&](profile::RawProfile& raw_profile, Feedback& /*silent*/) {
        UntilAbandoned feedback(keeps_going);
        period.symbolizer(raw_profile, feedback);
    };
    Result<> written = session::write_period(watched, session::Encoding{}, tray);
    return written ? "" : written.error().message;
}

/// That of naming and of the view.
Nanoseconds children_cpu_time() {
    return record::Background::total_cpu_time() - in_process::process_cpu_time();
}

}  // namespace

void Feed::Present::write(const journal::Event& event) {
    usage.count(event);
    if (journal) journal->write(event);
}

Result<> Feed::create_journal() {
    // Only a view that is stuck makes a period so long. Further samples are counted as lost.
    constexpr session::JournalLimits kLimits{.size = 64 * kMiB};
    SONDE_ASSIGN(File file, File::in_memory("a period"));
    present_.journal = std::make_shared<session::Journal>(std::move(file), "", kLimits);
    return {};
}

Nanoseconds Feed::poll(record::Subject& subject, record::Sampling& sampling,
                       side_files::Watcher& watcher, Nanoseconds now) {
    if (now < next_look_) return next_look_;
    if (!pace_) {
        view_.open();
        pace_.emplace(now);
    }
    view_.check();
    bool is_delivering = deliver();
    if (!is_delivering && now >= pace_->period_end()) {
        if (!rotate(subject, sampling, watcher, real_clock())) return now + kRetryAfter;
        pace_->begin_period(now);
        is_delivering = deliver();
    }
    if (is_delivering) return next_look_ = now + 10 * kMillisecond;
    pace_->note_cost(children_cpu_time());
    return next_look_ = std::min(pace_->period_end(), now + 100 * kMillisecond);
}

void Feed::on_signal(launch::Signals::Request request) {
    // Ctrl-\ only has a JVM print its threads.
    if (launch::asks_to_end(request.signal) && request.signal != SIGQUIT) view_.close();
}

Result<> Feed::flush(journal::UsageEvent /*so_far*/) {
    SONDE_TRY(status_);
    return present_.journal->flush();
}

void Feed::end_period(record::Sampling& sampling, journal::UsageEvent total) {
    std::shared_ptr<session::Journal> journal = std::move(present_.journal);
    if (!journal) return;
    journal->append_tail(
        std::array<journal::Event, 2>{present_.usage.take(total), journal::EndEvent{total.time}});
    ended_.push_back(
        {journal, journal->snapshot(), record::make_symbolizer(options_, sampling.held_files())});
}

void Feed::begin_period(record::Sampling& /*sampling*/, Nanoseconds /*start*/) {
    status_ = create_journal();
    code_.begin_period();
}

bool Feed::deliver() {
    if (naming_) {
        if (!naming_->is_done()) return true;
        hand_over(naming_->finish());
    }
    auto tray = view_.tray().status();
    if (tray && tray->size != 0) return true;
    if (ended_.empty()) return false;
    auto started = record::Background::compute([&](const std::function<bool()>& keeps_going) {
        return write_with_names(ended_.front(), view_.tray(), keeps_going);
    });
    if (started) {
        naming_.emplace(*std::move(started));
    } else {
        hand_over(started.error());
    }
    return true;
}

void Feed::hand_over(const Result<std::string>& naming) {
    naming_.reset();
    if (!naming || !naming->empty()) {
        view_.note("some samples have no names: " + (naming ? *naming : naming.error().message));
        std::ignore = view_.tray().truncate(0);
        std::ignore = ended_.front().journal->copy(ended_.front().content, view_.tray());
    }
    ended_.pop_front();
    view_.send(Message::kPeriod);
}

void Feed::abandon() {
    naming_.reset();
    ended_.clear();
}

}  // namespace sonde::top
