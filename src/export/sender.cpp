#include "export/sender.hpp"

#include <cerrno>

#include "export/split.hpp"

namespace sonde::exporter {
namespace {

constexpr Nanoseconds kPollEvery = kSecond / 2;
constexpr Nanoseconds kFirstBackoff = kSecond / 2;
constexpr Nanoseconds kLongestBackoff = 60 * kSecond;
/// 3 MB a second, of the 4 that a server takes by default.
constexpr Nanoseconds kTimePerByte = 333;

}  // namespace

Sender::Sender(const Options& options, const Spool& spool, Server::Post post, Clock& clock,
               Feedback& feedback)
    : options_(options),
      spool_(spool),
      clock_(clock),
      feedback_(feedback),
      server_(options, std::move(post)),
      random_(static_cast<uint32_t>(clock.wall_time())) {}

Result<Sender> Sender::create(const Options& options, const Spool& spool, Feedback& feedback) {
    SONDE_ASSIGN(http::Poster poster, http::Poster::create());
    auto post = [poster](const http::Upload& upload) mutable { return poster.post(upload); };
    return Sender(options, spool, std::move(post), real_clock(), feedback);
}

Verdict Sender::refuse(const std::string& name, const std::string& reason) {
    auto dropped = spool_.set_aside(name);
    if (!dropped) return {Verdict::Outcome::kTransient, dropped.error().message};
    if (*dropped != 0 && !std::exchange(has_told_of_dropping_, true))
        feedback_.note(
            format("{} is full, so the oldest refused profiles are lost. Raise the spool's size",
                   spool_.refused_folder()));
    refused_count_++;
    // The rest of a reason names the series and the time.
    constexpr size_t kSignificantLength = 100;
    constexpr size_t kMostReasons = 100;
    std::string kind = reason.substr(0, std::min(reason.find("'{"), kSignificantLength));
    std::erase_if(kind, [](char letter) { return letter >= '0' && letter <= '9'; });
    if (told_reasons_.size() < kMostReasons && told_reasons_.insert(kind).second)
        feedback_.note(
            format("a profile was refused ({}). It and any more like it are set aside in {}",
                   reason, spool_.refused_folder()));
    return {Verdict::Outcome::kRefused};
}

Verdict Sender::send_part(const std::string& name, Nanoseconds timeout,
                          const std::function<bool()>& keeps_going) {
    auto bytes = spool_.read(name);
    if (!bytes && bytes.error().code == EPERM)
        return refuse(name, "another user has put it into the spool");
    if (!bytes) return {Verdict::Outcome::kTransient, bytes.error().message};
    auto part = open_part(*bytes);
    if (!part) return refuse(name, "it is damaged: " + part.error().message);
    Nanoseconds start = clock_.now();
    Verdict verdict = server_.send(*bytes, part->series, timeout, keeps_going);
    next_attempt_ = start + std::ssize(part->plain) * kTimePerByte;
    if (verdict.outcome == Verdict::Outcome::kAccepted) {
        spool_.accept(name);
        accepted_count_++;
    }
    if (verdict.outcome == Verdict::Outcome::kRefused) return refuse(name, verdict.reason);
    if (verdict.outcome == Verdict::Outcome::kUntimely) return send_late(name, *part, verdict);
    if (verdict.outcome != Verdict::Outcome::kTooLarge) return verdict;
    auto smaller = part->plain.size() > kSmallestPart ? split_again(*part) : Error{};
    if (!smaller || smaller->size() < 2) return refuse(name, verdict.reason);
    return replace(name, *smaller, verdict);
}

void Sender::insist_on_dates(std::span<const std::string> names) {
    for (const std::string& name : names) dates_insisted_on_.emplace(stem_of(name));
}

Verdict Sender::send_late(const std::string& name, const OpenedPart& part, const Verdict& verdict) {
    // If a younger part is refused then a clock is wrong, and a new date would not help.
    constexpr Nanoseconds kLeastAge = 300 * kSecond;
    Nanoseconds now = clock_.wall_time();
    if (now - part.series.time < kLeastAge || dates_insisted_on_.contains(stem_of(name)))
        return refuse(name, verdict.reason);
    auto late = redate_as_late(part, std::max(now, last_late_time_ + kMillisecond));
    if (!late || late->empty()) return refuse(name, verdict.reason);
    if (std::exchange(last_late_time_, late->back().time) == 0)
        feedback_.note(
            format("some profiles have waited longer than the server allows. They go dated now, to "
                   "services whose names end in {}",
                   kLateEnding));
    return replace(name, *late, verdict);
}

Verdict Sender::replace(const std::string& name, std::span<const Part> parts,
                        const Verdict& verdict) {
    Result<> replaced = spool_.replace(name, parts);
    return replaced ? verdict : Verdict{Verdict::Outcome::kTransient, replaced.error().message};
}

void Sender::back_off(const Verdict& verdict) {
    bool was_blocked = std::exchange(is_blocked_, verdict.outcome == Verdict::Outcome::kBlocked);
    if (backoff_ == 0 || (is_blocked_ && !was_blocked))
        feedback_.note(format("cannot push to {} for now: {}", options_.url, verdict.reason));
    backoff_ = std::clamp(2 * backoff_, kFirstBackoff, kLongestBackoff);
    // At random, so that a fleet does not come back all at once.
    Nanoseconds now = clock_.now();
    earliest_attempt_ = now + verdict.retry_after;
    next_attempt_ = std::max(earliest_attempt_,
                             now + std::uniform_int_distribution(backoff_ / 2, backoff_)(random_));
}

Nanoseconds Sender::send(Nanoseconds deadline, const std::function<bool()>& keeps_going) {
    if (clock_.now() < next_attempt_) return next_attempt_;
    if (spool_.waiting().empty()) return clock_.now() + kPollEvery;
    auto claim = spool_.claim();
    if (!claim) {
        if (claim.error().code == EAGAIN) return clock_.now() + kPollEvery;
        back_off({Verdict::Outcome::kBlocked, claim.error().message});
        return next_attempt_;
    }
    std::vector<std::string> names = spool_.waiting();
    std::ranges::rotate(names, std::ranges::upper_bound(names, std::exchange(failed_last_, {})));
    for (const std::string& name : names) {
        clock_.sleep(std::clamp<Nanoseconds>(next_attempt_ - clock_.now(), 0, kPollEvery));
        Nanoseconds now = clock_.now();
        if (now < next_attempt_ || now >= deadline || !keeps_going()) break;
        Verdict verdict =
            send_part(name, std::min(deadline - now, Server::kRequestTime), keeps_going);
        if (verdict.outcome == Verdict::Outcome::kTransient ||
            verdict.outcome == Verdict::Outcome::kBlocked) {
            failed_last_ = name;
            if (keeps_going()) back_off(verdict);
            break;
        }
        is_blocked_ = false;
        if (std::exchange(backoff_, 0) != 0)
            feedback_.note(format("pushing to {} again", options_.url));
    }
    return next_attempt_;
}

bool Sender::finish(Nanoseconds deadline, const std::function<bool()>& keeps_going) {
    // There is no time for a long backoff.
    if (backoff_ != 0) next_attempt_ = earliest_attempt_;
    backoff_ = std::min(backoff_, kFirstBackoff);
    while (true) {
        Nanoseconds next = send(deadline, keeps_going);
        if (spool_.waiting().empty()) return true;
        if (is_blocked_ || std::max(next, clock_.now()) >= deadline || !keeps_going()) return false;
        clock_.sleep(std::clamp<Nanoseconds>(next - clock_.now(), 0, kPollEvery));
    }
}

void Sender::report_rest() const {
    if (size_t count = spool_.waiting().size(); count != 0)
        feedback_.note(format("left in {} for the next push to this server: {}", spool_.folder(),
                              counted(count, "part")));
}

}  // namespace sonde::exporter
