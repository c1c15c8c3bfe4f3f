#pragma once

#include "import/perf_data/header.hpp"
#include "profile/profile.hpp"
#include "tracking/tracker.hpp"

namespace sonde::perf_data {

/// Decides what each event's samples stand for. The first clock gives CPU time, and every other
/// event a metric of its own. Where there are context switches but no clock, cycles give both.
/// Events that are parts of one whole, as parts.hpp describes, add up.
class Weights {
public:
    explicit Weights(const Header& header);

    /// Fills in what the events decide.
    void describe(journal::RecordingEvent& recording) const;
    /// Whether any event's samples stand for CPU time.
    bool has_time() const { return !timers_.empty(); }
    /// Whether the event is sampled each time that a thread leaves its CPU.
    bool is_switch(Index event) const;

    /// For a sample that has a frequency and no period.
    uint64_t period_at_frequency(Index event) const;
    /// Nothing if there are too many metrics already.
    std::optional<tracking::Weight> weigh(Index event, uint64_t period, tracking::Moment moment,
                                          tracking::Tracker& tracker);
    void on_switch(tracking::Moment moment, bool out, tracking::Tracker& tracker);
    void on_exit(uint32_t tid, Nanoseconds time, tracking::Tracker& tracker);
    /// Keeps the time in which the kernel has stopped a clock in the totals.
    void on_throttle(Index event, const perf::Throttle& throttle, tracking::Moment moment,
                     tracking::Tracker& tracker);
    /// Switches may have been lost, so no thread is known to be on a CPU.
    void on_loss(Nanoseconds time) { lost_until_ = time; }
    /// Gives a recording without samples its metric.
    void finish(tracking::Tracker& tracker);
    /// Puts the default metric first. If the first event is one of several parts, that is their
    /// sum.
    void arrange_metrics(profile::Profile& profile) const;

private:
    struct OnCpu {
        uint32_t pid = 0;
        /// 0 while it is off the CPU.
        Nanoseconds since = 0;
        /// Its time on a CPU, less what its samples stand for.
        Nanoseconds unsampled = 0;
    };
    bool is_timer(Index event) const;
    Nanoseconds interval_of(Index timer) const;
    bool follows_switches() const;
    OnCpu& catch_up(tracking::Moment moment);
    void write_kernel_time(OnCpu& thread, tracking::Moment moment,
                           tracking::Tracker& tracker) const;
    Index add_sum_of_first_event(profile::Profile& profile) const;
    std::string metric_name(Index event) const;
    uint32_t counter_of(Index event, tracking::Tracker& tracker);

    const Header& header_;
    Index first_ = kNone;
    /// The events that give CPU time.
    std::vector<Index> timers_;
    bool timer_is_clock_ = false;
    bool timers_miss_kernel_ = false;
    bool has_switches_ = false;
    Nanoseconds interval_ = 0;
    Nanoseconds lost_until_ = 0;
    HashMap<Index, uint32_t> counters_;
    HashMap<uint32_t, OnCpu> threads_;
    /// By the stream id of a clock that is throttled: when that began, and which thread was
    /// running.
    HashMap<uint64_t, tracking::Moment> throttled_;
};

}  // namespace sonde::perf_data
