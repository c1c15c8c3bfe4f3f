#pragma once

#include "app/record/capture/capture.hpp"
#include "app/record/capture/handover.hpp"
#include "app/record/options.hpp"
#include "app/record/preloading/strays.hpp"
#include "app/record/preloading/stub_launch.hpp"
#include "base/feedback.hpp"
#include "engines/stub/engine.hpp"
#include "engines/timer/debugger.hpp"

namespace sonde::record {

/// Has the stub loaded into the command and its descendants, and records what it reports. Ruby's
/// frames and waits are read from outside, while the stub holds the thread still. Descendants that
/// cannot have the stub go to the timer engine.
class StubCapture final : public Capture, private Handover::Host, private engines::timer::Parking {
public:
    /// As `prepare_stub`. `follow` must be told of the command.
    static Result<std::unique_ptr<Capture>> prepare(std::vector<std::string>& words,
                                                    const Options& options, Feedback& feedback);
    StubCapture(StubLaunch launch, const Options& options);

    void begin(journal::EventSink& sink, journal::RecordingEvent recording) override;
    Result<> follow(uint32_t pid) override;
    void pump(int wake, Nanoseconds timeout) override;
    bool targets_gone() override;
    Nanoseconds measure_cpu_time() override;
    void stop() override;
    void slow_down(uint32_t divisor) override;
    bool can_slow_down() const override { return launch_.interval != 0; }
    std::optional<Nanoseconds> end_period() override;
    void begin_period(Nanoseconds start, Nanoseconds wall_start) override;
    std::vector<uint32_t> live_pids() override;
    std::vector<tracking::HeldFile> held_files() override {
        return tracker_->modules().held_files();
    }

private:
    bool hands_over_all() const override { return outside_.records_waits; }
    Result<> let_go(const tracking::Tracker::Process& process, Nanoseconds time) override;
    void take_back(uint32_t pid) override { engine_->set_parking(pid, false); }

    bool parks(uint32_t pid) override;
    std::optional<debugger::Stop> next_parked() override;
    bool release_parked() override { return engine_->release(parked_); }
    void await_parking(Nanoseconds timeout) override { engine_->wait(timeout); }

    StubLaunch launch_;
    Handover::Engine::Options outside_;
    /// Null without CPU samples, or without /proc.
    std::unique_ptr<debugger::Debugger> debugger_;
    std::optional<tracking::Tracker> tracker_;
    std::optional<engines::stub::StubEngine> engine_;
    std::optional<Handover> handover_;
    std::optional<Strays> strays_;
    engines::stub::Parked parked_;
};

}  // namespace sonde::record
