#pragma once

#include "decoders/etl/replay.hpp"
#include "engines/engine.hpp"
#include "engines/etw/client.hpp"

namespace sonde::engines::etw {

/// Copies the kernel's log beside the output as it grows, and turns it into events at the end of
/// the recording or of a period.
class EtwEngine final : public Engine {
public:
    /// The kernel's trace runs from here on.
    static Opened open(const engines::Request& request, Feedback& feedback);
    EtwEngine(engines::Request request, Feedback& feedback);
    ~EtwEngine() override;

    void describe(journal::RecordingEvent& recording) const override;
    Result<> start(tracking::Tracker& tracker) override;
    Nanoseconds poll(int wake, Nanoseconds timeout) override;
    void stop() override;
    Nanoseconds interval() const override { return interval_; }
    /// Ends the log, and has the kernel begin another.
    std::optional<Nanoseconds> flush() override;
    void redeclare() override;

    Result<> follow(uint32_t pid) override;
    bool targets_gone() override;
    Nanoseconds measure_cpu_time() override;

private:
    Result<> start_trace();
    /// From `copied_` to the end of what has been written.
    Result<> copy_log(etw::Request::Kind reading);
    Result<> open_log();
    /// Takes the rest of a log that has ended, and passes on its events.
    void replay_log(Result<> status, etw::Request::Kind reading);

    engines::Request request_;
    Feedback& feedback_;
    std::unique_ptr<Client> client_;
    Nanoseconds interval_;
    File log_;
    uint64_t copied_ = 0;
    Nanoseconds next_copy_ = 0;
    bool keeps_log_ = false;
    /// How long the trace was stopped between the last two periods.
    Nanoseconds gap_ = 0;
    tracking::Tracker* tracker_ = nullptr;
    etl::Live live_;
};

}  // namespace sonde::engines::etw
