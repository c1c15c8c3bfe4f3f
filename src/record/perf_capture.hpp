#pragma once

#include "engines/perf/engine.hpp"
#include "record/capture.hpp"

namespace sonde::record {

class PerfCapture final : public Capture {
public:
    explicit PerfCapture(engines::PerfEvents events) : events_(std::move(events)) {}

    void begin(trace::EventSink& sink, trace::RecordingEvent recording) override {
        recording.interval = events_.interval;
        recording.engine =
            format("perf, {} at {:.5g} Hz", events_.cycle_time > 0 ? "cycles" : "CPU clock",
                   rate_of(events_.interval));
        recording.samples_kernel = events_.samples_kernel;
        engine_.emplace(std::move(events_), tracker_.emplace(sink, std::move(recording)),
                        perf::Kernel::system());
    }
    void pump(int wake, Nanoseconds timeout) override { engine_->pump(wake, timeout); }
    bool targets_gone() override { return engine_->targets_gone(); }
    Nanoseconds measure_cpu_time() override { return engine_->measure_cpu_time(); }
    void stop() override { engine_->stop(); }

    std::vector<uint32_t> live_pids() override {
        // If exits went unreported, one of the pids could be a stranger's by now.
        return tracker_->saw_every_change() ? tracker_->live_pids() : std::vector<uint32_t>{};
    }
    std::vector<trace::HeldFile> held_files() override { return tracker_->modules().held_files(); }

private:
    engines::PerfEvents events_;
    std::optional<trace::Tracker> tracker_;
    std::optional<engines::PerfEngine> engine_;
};

}  // namespace sonde::record
