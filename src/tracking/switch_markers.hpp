#pragma once

#include "tracking/tracker.hpp"

namespace sonde::tracking {

/// Marks each time that a thread is on a CPU.
class SwitchMarkers {
public:
    explicit SwitchMarkers(Tracker& tracker) : tracker_(tracker) {}

    /// `cpu` is kNone if it is not known.
    void on_switch(Moment moment, bool out, bool preempted, uint32_t cpu) {
        Nanoseconds since = std::exchange(on_cpu_since_[moment.tid], out ? 0 : moment.time);
        if (!out || since == 0) return;
        tracker_.mark(moment,
                      {.start = since,
                       .end = moment.time,
                       .name = "Running on CPU",
                       .text = format("{}then {}", cpu != kNone ? format("CPU {}, ", cpu) : "",
                                      preempted ? "preempted" : "blocked"),
                       .cpu = cpu},
                      {});
    }
    void on_exit(uint32_t tid) { on_cpu_since_.erase(tid); }

private:
    Tracker& tracker_;
    HashMap<uint32_t, Nanoseconds> on_cpu_since_;
};

}  // namespace sonde::tracking
