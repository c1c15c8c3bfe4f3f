#include "app/record/preloading/stub_capture.hpp"

#include "app/record/capture/perf_access.hpp"

namespace sonde::record {

Result<std::unique_ptr<Capture>> StubCapture::prepare(std::vector<std::string>& words,
                                                      const Options& options, Feedback& feedback) {
    SONDE_ASSIGN(StubLaunch launch, prepare_stub(words, options, feedback));
    return std::unique_ptr<Capture>(std::make_unique<StubCapture>(std::move(launch), options));
}

StubCapture::StubCapture(StubLaunch launch, const Options& options)
    : launch_(std::move(launch)),
      outside_{
          .interval = std::min(launch_.interval,
                               std::max(interval_of(std::max(options.rate, 0.1)), kMillisecond)),
          .records_waits = options.records_waits,
          .ruby = options.ruby,
          .is_guest = true} {
    if (launch_.interval == 0) return;
    if (auto debugger = engines::timer::TimerDebugger::create(can_open_perf_events(), this))
        debugger_ = *std::move(debugger);
}

Result<> StubCapture::follow(uint32_t pid) {
    if (debugger_) debugger_->follow(pid, false);
    return {};
}

void StubCapture::begin(journal::EventSink& sink, journal::RecordingEvent recording) {
    recording.interval = launch_.interval;
    recording.heap_interval = launch_.segments.settings().heap_interval;
    if (launch_.interval != 0)
        recording.engine = format("signal at {:.5g} Hz", rate_of(launch_.interval));
    // Time in the kernel goes to the code that made the call.
    recording.samples_kernel = true;
    recording.has_waits = outside_.records_waits;
    engine_.emplace(std::move(launch_.segments), tracker_.emplace(sink, std::move(recording)));
    if (!debugger_) return;
    handover_.emplace(*debugger_, *tracker_, outside_, static_cast<Handover::Host&>(*this));
    strays_.emplace(*debugger_, *engine_, handover_->engine(), outside_.records_waits);
}

Result<> StubCapture::let_go(const tracking::Tracker::Process& process, Nanoseconds /*time*/) {
    uint32_t pid = process.event.pid;
    std::array<uint8_t, 1> byte{};
    if (!engine_->has_stub(pid) || process.space.empty()) return Error{};
    if (debugger_->read({pid, pid}, process.space.mappings()[0].start, byte).empty()) {
        SONDE_TRY(debugger::check_stoppable(pid));
        return fail("the memory of {} cannot be read", debugger::describe_process(pid));
    }
    if (auto owner = os::owner_of(pid); !owner || owner->inner_pid != pid)
        return fail("{} is in a pid namespace of its own", debugger::describe_process(pid));
    engine_->set_parking(pid, true);
    return {};
}

bool StubCapture::parks(uint32_t pid) { return engine_ && engine_->has_stub(pid); }

std::optional<debugger::Stop> StubCapture::next_parked() {
    auto parked = engine_->next_parked();
    if (!parked) return std::nullopt;
    parked_ = *parked;
    return debugger::Stop{
        {parked->pid, parked->tid}, debugger::Position{.registers = parked->registers}, true};
}

void StubCapture::pump(int wake, Nanoseconds timeout) {
    if (!handover_) return engine_->pump(wake, timeout);
    // First, so that a process that has got the stub is not taken for the other engine's.
    timeout = std::min(timeout, strays_->update() - monotonic_now());
    handover_->update();
    if (handover_->engine().is_idle()) return engine_->pump(wake, timeout);
    // Only a thread that parks can wake us then, and not the stub's other news.
    constexpr Nanoseconds kLongestSleep = 4 * kMillisecond;
    handover_->engine().pump(wake, std::min(timeout, kLongestSleep));
    engine_->drain();
}

bool StubCapture::targets_gone() {
    return engine_->targets_gone() && !(strays_ && strays_->are_any_alive());
}

Nanoseconds StubCapture::measure_cpu_time() {
    return engine_->measure_cpu_time() + (handover_ ? handover_->engine().measure_cpu_time() : 0);
}

void StubCapture::slow_down(uint32_t divisor) {
    engine_->set_interval(launch_.interval * divisor);
    if (handover_) handover_->engine().set_interval(outside_.interval * divisor);
}

std::vector<uint32_t> StubCapture::live_pids() {
    std::vector<uint32_t> pids = engine_->live_pids();
    if (strays_) std::ranges::copy(strays_->live_pids(), std::back_inserter(pids));
    return pids;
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
    if (handover_) handover_->engine().stop();
    engine_->stop();
    if (!engine_->has_seen_any())
        tracker_->sink().write(journal::NoteEvent{"no process loaded Sonde's stub"});
}

}  // namespace sonde::record
