#pragma once

#include "app/launch/command.hpp"
#include "app/record/capture/capture.hpp"
#include "app/record/options.hpp"
#include "base/feedback.hpp"
#include "engines/etw/client.hpp"
#include "import/etl/etl.hpp"

namespace sonde::record {

/// Copies the kernel's log beside the output as it grows, and turns it into events at the end of
/// the recording or of a period.
class EtwCapture final : public Capture {
public:
    /// The trace runs from here on. `command` may be null, and must outlive the capture.
    static Result<std::unique_ptr<Capture>> prepare(const Options& options,
                                                    launch::Command* command, Feedback& feedback);
    EtwCapture(const Options& options, launch::Command* command, Feedback& feedback)
        : options_(options), command_(command), feedback_(feedback) {}
    EtwCapture(const EtwCapture&) = delete;
    EtwCapture& operator=(const EtwCapture&) = delete;
    ~EtwCapture() override;

    void begin(journal::EventSink& sink, journal::RecordingEvent recording) override;
    Result<> follow(uint32_t pid) override;
    void pump(int wake, Nanoseconds timeout) override;
    bool targets_gone() override;
    Nanoseconds measure_cpu_time() override;
    void stop() override;
    std::optional<Nanoseconds> end_period() override;
    void begin_period(Nanoseconds start, Nanoseconds wall_start) override;
    std::vector<uint32_t> live_pids() override { return {}; }
    std::vector<tracking::HeldFile> held_files() override { return {}; }

private:
    Result<> start();
    /// From `copied_` to the end of what has been written.
    Result<> copy_log(engines::etw::Request::Kind reading);
    Result<> open_log();
    /// Takes the rest of a log that has ended, and passes on its events.
    void replay_log(Result<> status, engines::etw::Request::Kind reading);

    const Options& options_;
    launch::Command* command_;
    Feedback& feedback_;
    std::unique_ptr<engines::etw::Client> client_;
    Nanoseconds interval_ = 0;
    File log_;
    uint64_t copied_ = 0;
    Nanoseconds next_copy_ = 0;
    bool keeps_log_ = false;
    /// How long the trace was stopped between the last two periods.
    Nanoseconds gap_ = 0;
    journal::EventSink* sink_ = nullptr;
    etl::Live live_;
};

}  // namespace sonde::record
