#pragma once

#include "base/feedback.hpp"
#include "engines/stub/engine.hpp"
#include "record/capture.hpp"
#include "record/options.hpp"
#include "record/stub_launch.hpp"

namespace sonde::record {

/// Has the stub loaded into the command and its descendants, and records what it reports.
class StubCapture final : public Capture {
public:
    /// As `prepare_stub`.
    static Result<std::unique_ptr<Capture>> prepare(std::vector<std::string>& words,
                                                    const Options& options, Feedback& feedback);
    explicit StubCapture(StubLaunch launch) : launch_(std::move(launch)) {}

    void begin(trace::EventSink& sink, trace::RecordingEvent recording) override;
    void pump(int wake, Nanoseconds timeout) override { engine_->pump(wake, timeout); }
    bool targets_gone() override { return engine_->targets_gone(); }
    Nanoseconds measure_cpu_time() override { return engine_->measure_cpu_time(); }
    void stop() override;
    void slow_down(uint32_t divisor) override { engine_->set_interval(launch_.interval * divisor); }
    bool can_slow_down() const override { return launch_.interval != 0; }
    std::optional<Nanoseconds> end_period() override;
    void begin_period(Nanoseconds start, Nanoseconds wall_start) override;
    std::vector<uint32_t> live_pids() override { return engine_->live_pids(); }
    std::vector<trace::HeldFile> held_files() override { return tracker_->modules().held_files(); }

private:
    StubLaunch launch_;
    std::optional<trace::Tracker> tracker_;
    std::optional<engines::stub::StubEngine> engine_;
};

}  // namespace sonde::record
