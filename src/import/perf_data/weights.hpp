#pragma once

#include "import/perf_data/header.hpp"
#include "tracking/tracker.hpp"

namespace sonde::perf_data {

/// Decides what each event's samples stand for. The first clock gives CPU time, and every other
/// event a metric of its own. Where there are context switches but no clock, cycles give both.
class Weights {
public:
    explicit Weights(const Header& header);

    /// Fills in what the events decide.
    void describe(journal::RecordingEvent& recording) const;
    /// Whether any event's samples stand for CPU time.
    bool has_time() const { return timer_ != kNone; }
    /// The metric to show first; empty for that of time.
    std::string first_metric() const;
    /// Whether the event is sampled each time that a thread leaves its CPU.
    bool is_switch(Index event) const;

    /// For a sample that has a frequency and no period.
    uint64_t period_at_frequency(Index event) const {
        return event == timer_ && timer_is_clock_ ? interval_ : 1;
    }
    /// Nothing if there are too many metrics already.
    std::optional<tracking::Weight> weigh(Index event, uint64_t period, tracking::Moment moment,
                                          tracking::Tracker& tracker);
    void on_switch(tracking::Moment moment, bool out);
    void on_exit(uint32_t tid) { threads_.erase(tid); }
    /// Gives a recording without samples its metric.
    void finish(tracking::Tracker& tracker);

private:
    struct OnCpu {
        /// 0 while it is off the CPU.
        Nanoseconds since = 0;
        Nanoseconds unsampled = 0;
    };
    std::string metric_name(Index event) const;
    uint32_t counter_of(Index event, tracking::Tracker& tracker);

    const Header& header_;
    Index first_ = kNone;
    Index timer_ = kNone;
    bool timer_is_clock_ = false;
    bool has_switches_ = false;
    Nanoseconds interval_ = 0;
    HashMap<Index, uint32_t> counters_;
    HashMap<uint32_t, OnCpu> threads_;
};

}  // namespace sonde::perf_data
