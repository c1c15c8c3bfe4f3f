#pragma once

#include "app/record/capture/capture.hpp"
#include "app/record/options.hpp"
#include "base/feedback.hpp"
#include "engines/suspend/engine.hpp"

namespace sonde::record {

class SuspendCapture final : public Capture {
public:
    using Engine = engines::suspend::SuspendEngine;

    /// How threads are stopped.
    struct Stopping {
        std::string_view engine;
        std::unique_ptr<debugger::Debugger> debugger;
        double highest_rate = Engine::kMaxRate;
    };

    static Result<std::unique_ptr<Capture>> prepare(const Options& options,
                                                    std::span<const uint32_t> pids,
                                                    Feedback& feedback) {
        SONDE_ASSIGN(auto debugger, debugger::Debugger::create());
        return prepare({"suspend", std::move(debugger)}, options, pids, feedback);
    }
    static Result<std::unique_ptr<Capture>> prepare(Stopping stopping, const Options& options,
                                                    std::span<const uint32_t> pids,
                                                    Feedback& feedback) {
        if (stopping.highest_rate < options.rate)
            feedback.note(format("sampling at {:.0f} Hz, the most that the {} engine does here",
                                 stopping.highest_rate, stopping.engine));
        auto capture = std::make_unique<SuspendCapture>(std::move(stopping), options);
        for (uint32_t pid : pids) SONDE_TRY(capture->follow(pid));
        return std::unique_ptr<Capture>(std::move(capture));
    }
    SuspendCapture(Stopping stopping, const Options& options)
        : name_(stopping.engine),
          debugger_(std::move(stopping.debugger)),
          sample_interval_(interval_of(std::min(options.rate, stopping.highest_rate))),
          options_{interval_of(std::min(options.rate, Engine::kMaxRate)), options.records_waits,
                   options.ruby},
          attaches_(options.command.empty()),
          labels_containers_(options.labels_containers()) {}

    void begin(journal::EventSink& sink, journal::RecordingEvent recording) override {
        recording.interval = sample_interval_;
        recording.engine = format("{} at {:.5g} Hz", name_, rate_of(sample_interval_));
        // Time in the kernel goes to the code that made the call.
        recording.samples_kernel = true;
        recording.has_waits = options_.records_waits;
        debugger::ask_for_quick_turns();
        engine_.emplace(*debugger_, tracker_.emplace(sink, std::move(recording)), options_);
        if (labels_containers_) tracker_->label_containers();
    }
    Result<> follow(uint32_t pid) override {
        debugger_->follow(pid, attaches_);
        return {};
    }
    void pump(int wake, Nanoseconds timeout) override { engine_->pump(wake, timeout); }
    bool targets_gone() override { return engine_->targets_gone(); }
    Nanoseconds measure_cpu_time() override { return engine_->measure_cpu_time(); }
    void stop() override { engine_->stop(); }
    void slow_down(uint32_t divisor) override {
        engine_->set_interval(options_.interval * divisor);
    }
    bool can_slow_down() const override { return true; }
    void begin_period(Nanoseconds start, Nanoseconds wall_start) override {
        tracker_->begin_period(start, wall_start);
    }

    std::vector<uint32_t> live_pids() override { return engine_->live_pids(); }
    std::vector<tracking::HeldFile> held_files() override {
        return tracker_->modules().held_files();
    }

private:
    std::string_view name_;
    std::unique_ptr<debugger::Debugger> debugger_;
    /// Threads may be looked at more often.
    Nanoseconds sample_interval_;
    Engine::Options options_;
    bool attaches_;
    bool labels_containers_;
    std::optional<tracking::Tracker> tracker_;
    std::optional<Engine> engine_;
};

}  // namespace sonde::record
