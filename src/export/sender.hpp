#pragma once

#include <random>
#include <set>

#include "base/feedback.hpp"
#include "export/server.hpp"
#include "export/spool.hpp"
#include "os/policy_clock.hpp"

namespace sonde::exporter {

/// Empties a spool into a server. A part leaves only when it is accepted or set aside. Each outage,
/// and each reason for refusals, is reported once. Its arguments must outlive it.
class Sender {
public:
    /// How long sending goes on once its process has been told to end.
    static constexpr Nanoseconds kLastChance = 5 * kSecond;

    /// With the real clock and network.
    static Result<Sender> create(const Options& options, const Spool& spool, Feedback& feedback);
    Sender(const Options& options, const Spool& spool, Server::Post post, Clock& clock,
           Feedback& feedback);

    /// Sends what waits, as far as it may now, and never past `deadline`. Returns when to call
    /// again. `keeps_going` can end it sooner.
    Nanoseconds send(Nanoseconds deadline, const std::function<bool()>& keeps_going);
    /// Goes on until the spool is empty, `deadline` has passed, or only the user can help. Returns
    /// whether the spool is empty.
    bool finish(Nanoseconds deadline, const std::function<bool()>& keeps_going);
    /// Marks parts that are set aside if they are too old for the server. Any other such part is
    /// redated (see `redate_as_late`).
    void insist_on_dates(std::span<const std::string> names);
    /// Says what is left in the spool, if anything is.
    void report_rest() const;

    uint64_t accepted_count() const { return accepted_count_; }
    uint64_t refused_count() const { return refused_count_; }

private:
    /// Sends one part, updates the spool by the server's verdict, and returns that verdict.
    Verdict send_part(const std::string& name, Nanoseconds timeout,
                      const std::function<bool()>& keeps_going);
    Verdict send_late(const std::string& name, const OpenedPart& part, const Verdict& verdict);
    Verdict replace(const std::string& name, std::span<const Part> parts, const Verdict& verdict);
    Verdict refuse(const std::string& name, const std::string& reason);
    void back_off(const Verdict& verdict);

    const Options& options_;
    const Spool& spool_;
    Clock& clock_;
    Feedback& feedback_;
    Server server_;
    Nanoseconds next_attempt_ = 0;
    /// The current retry delay; 0 while requests succeed.
    Nanoseconds backoff_ = 0;
    /// The end of the server's Retry-After, which even `finish` honours.
    Nanoseconds earliest_attempt_ = 0;
    bool is_blocked_ = false;
    /// The next round begins after this part, in case it is the cause of the failure.
    std::string failed_last_;
    uint64_t accepted_count_ = 0;
    uint64_t refused_count_ = 0;
    std::set<std::string> told_reasons_;
    /// The stems of the parts that `insist_on_dates` was given.
    std::set<std::string, std::less<>> dates_insisted_on_;
    /// The date last given to a late part, since 1970. The next one gets a later date.
    Nanoseconds last_late_time_ = 0;
    bool has_told_of_dropping_ = false;
    std::minstd_rand random_;
};

}  // namespace sonde::exporter
