#include "record/stub_capture.hpp"

namespace sonde::record {

Result<std::unique_ptr<Capture>> StubCapture::prepare(std::vector<std::string>& words,
                                                      const Options& options, Feedback& feedback) {
    SONDE_ASSIGN(StubLaunch launch, prepare_stub(words, options, feedback));
    return std::unique_ptr<Capture>(std::make_unique<StubCapture>(std::move(launch)));
}

void StubCapture::begin(trace::EventSink& sink, trace::RecordingEvent recording) {
    recording.interval = launch_.interval;
    recording.heap_interval = launch_.segments.settings().heap_interval;
    if (launch_.interval != 0)
        recording.engine = format("signal at {:.5g} Hz", rate_of(launch_.interval));
    // Time in the kernel goes to the code that made the call.
    recording.samples_kernel = true;
    engine_.emplace(std::move(launch_.segments), tracker_.emplace(sink, std::move(recording)));
}

std::optional<Nanoseconds> StubCapture::end_period() {
    engine_->settle();
    return monotonic_now();
}

void StubCapture::begin_period(Nanoseconds start, Nanoseconds wall_start) {
    tracker_->begin_period(start, wall_start);
    engine_->begin_period(start);
}

void StubCapture::stop() {
    engine_->stop();
    if (!engine_->has_seen_any())
        tracker_->sink().write(trace::NoteEvent{"no process loaded Sonde's stub"});
}

}  // namespace sonde::record
