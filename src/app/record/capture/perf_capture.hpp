#pragma once

#include "app/record/capture/capture.hpp"
#include "app/record/capture/handover.hpp"
#include "app/record/options.hpp"
#include "debugger/debugger.hpp"
#include "engines/perf/attach.hpp"
#include "engines/perf/engine.hpp"

namespace sonde::record {

class PerfCapture final : public Capture, private Handover::Host {
public:
    /// `command` is the pid of the command, if there is one.
    static Result<std::unique_ptr<Capture>> prepare(const Options& options, int command,
                                                    Feedback& feedback);
    PerfCapture();
    PerfCapture(const PerfCapture&) = delete;
    PerfCapture& operator=(const PerfCapture&) = delete;
    ~PerfCapture() override;

    void begin(journal::EventSink& sink, journal::RecordingEvent recording) override;
    Result<> follow(uint32_t pid) override;
    void pump(int wake, Nanoseconds timeout) override;
    bool targets_gone() override { return engine_->targets_gone(); }
    Nanoseconds measure_cpu_time() override { return engine_->measure_cpu_time(); }
    void stop() override;
    void slow_down(uint32_t divisor) override;
    bool can_slow_down() const override { return true; }
    void begin_period(Nanoseconds start, Nanoseconds wall_start) override {
        tracker_->begin_period(start, wall_start);
    }

    std::vector<uint32_t> live_pids() override {
        // If exits went unreported, one of the pids could be a stranger's by now.
        return tracker_->saw_every_change() ? tracker_->live_pids() : std::vector<uint32_t>{};
    }
    std::vector<tracking::HeldFile> held_files() override {
        return tracker_->modules().held_files();
    }

private:
    class OutsideReader;
    Result<> open(const Options& options, int command, Feedback& feedback);
    Result<> let_go(const tracking::Tracker::Process& process, Nanoseconds time) override;

    engines::PerfEvents events_;
    engines::PerfScope scope_ = engines::PerfScope::kCommand;
    engines::AttachedThreads attached_;
    std::optional<tracking::Tracker> tracker_;
    ruby::Options ruby_;
    Nanoseconds ruby_interval_ = 0;
    bool labels_containers_ = false;
    bool has_handed_over_ = false;
    /// The next two share it, since each would take the other's stops. Null if neither is needed.
    std::unique_ptr<debugger::Debugger> debugger_;
    std::unique_ptr<OutsideReader> outside_reader_;
    std::unique_ptr<Handover> handover_;
    std::optional<engines::PerfEngine> engine_;
};

}  // namespace sonde::record
