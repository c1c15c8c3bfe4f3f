#pragma once

#include "sonde/perf/record.hpp"
#include "trace/tracker.hpp"

namespace sonde::engines {

/// Marks each time that a thread is on a CPU.
class SwitchMarkers {
public:
    explicit SwitchMarkers(trace::Tracker& tracker) : tracker_(tracker) {}

    /// `cpu` is kNone if it is not known.
    void on_switch(trace::Moment moment, perf::Switch change, uint32_t cpu) {
        Nanoseconds since = std::exchange(on_cpu_since_[moment.tid], change.out ? 0 : moment.time);
        if (!change.out || since == 0) return;
        tracker_.mark(moment,
                      {.start = since,
                       .end = moment.time,
                       .name = "Running on CPU",
                       .text = format("{}then {}", cpu != kNone ? format("CPU {}, ", cpu) : "",
                                      change.preempted ? "preempted" : "blocked"),
                       .cpu = cpu},
                      {});
    }
    void on_exit(uint32_t tid) { on_cpu_since_.erase(tid); }

private:
    trace::Tracker& tracker_;
    HashMap<uint32_t, Nanoseconds> on_cpu_since_;
};

}  // namespace sonde::engines
