#include "engines/signal/engine.hpp"

#include "base/byte_reader.hpp"
#include "in_process/signals/timers.hpp"
#include "os/clock.hpp"

namespace sonde::engines::signal {

Opened SignalEngine::open(const Request& request, Feedback& /*feedback*/) {
    return std::make_unique<SignalEngine>(request);
}

void SignalEngine::describe(journal::RecordingEvent& recording) const {
    recording.interval = interval_;
    recording.engine = format("signal at {:.5g} Hz", rate_of(interval_));
    recording.method.engine = journal::EngineId::kSignal;
    // Time in the kernel goes to the code that made the call.
    recording.samples_kernel = true;
    recording.cause_of_rest = journal::WalkEnd::kByChance;
}

void SignalEngine::set_interval(Nanoseconds wanted) {
    interval_ = std::max(wanted, in_process::tick());
}

void SignalEngine::reset_after_fork() noexcept {
    in_process::reset_after_fork();
    reset_sampler_after_fork();
}

Result<> SignalEngine::start(tracking::Tracker& tracker) {
    tracker_ = &tracker;
    process_ = tracker.find(pid_);
    if (!keeper_) keeper_.emplace(exchange, tracker.modules());
    if (!exchange.prepare()) return Error{"there is no memory for the signal engine", ENOMEM};
    keeper_->begin();
    if (!held_reader_ && in_process::make_held_reader != nullptr)
        held_reader_ = in_process::make_held_reader(tracker, pid_);
    look_for_runtime();
    io_uring_watch_.poll();
    std::ignore = in_process::take_timer_error();
    std::optional<Error> error;
    if (in_process::start_timers(interval_, take_sample) || in_process::are_timers_retired()) {
        balances_.begin(in_process::cpu_times_of(scanner_.emplace(!threads_register_).update()));
        error = scanner_->take_error();
    } else {
        error = fail("a seccomp filter forbids the timers or their signal");
    }
    if (!error) return {};
    stop();
    return *error;
}

void SignalEngine::look_for_runtime() {
    exchange.wants_holds = held_reader_ && held_reader_->has_runtime(*keeper_->present_space());
}

void SignalEngine::stop_timers() noexcept {
    if (!scanner_) return;
    in_process::stop_timers();
    scanner_.reset();
}

void SignalEngine::stop() {
    if (!keeper_) return;
    bool was_running = scanner_.has_value();
    stop_timers();
    keeper_->withdraw();
    was_running ? drain_and_settle() : drain();
}

Nanoseconds SignalEngine::poll(int /*wake*/, Nanoseconds /*timeout*/) {
    if (!scanner_) return in_process::kForever;
    if (exchange.wants_holds) drain();
    keeper_->serve();
    look_for_runtime();
    Nanoseconds next = std::min(scanner_->scan_if_due(), io_uring_watch_.poll());
    if (Nanoseconds now = monotonic_now(); now >= next_round_) {
        Nanoseconds every = threads_register_ ? kFlushEvery : kPollEvery;
        next_round_ = (now / every + 1) * every;
        update_threads();
    } else if (exchange.samples.is_filling()) {
        drain();
    }
    return std::min(next_round_, next);
}

void SignalEngine::update_threads() {
    Nanoseconds now = monotonic_now();
    auto alive = scanner_->may_have_changed() ? std::optional(scanner_->update()) : std::nullopt;
    drain_and_settle();
    if (alive) {
        tracker_->keep_threads(*process_, *alive, now);
        balances_.keep(*alive);
    }
    if (auto error = scanner_->take_error())
        tracker_->sink().write(
            journal::NoteEvent{"some threads are not sampled: " + error->message});
}

void SignalEngine::drain_and_settle() {
    using journal::WalkEnd;
    WalkEnd cause = in_process::are_timers_retired()     ? WalkEnd::kSandboxed
                    : !in_process::samples_kernel_time() ? WalkEnd::kInKernel
                                                         : WalkEnd::kByChance;
    drain();
    // Reading every thread's clock is worth its cost only while the timers are known to miss time.
    std::vector<uint32_t> threads =
        cause == WalkEnd::kByChance ? balances_.sampled() : in_process::host_threads();
    balances_.settle(*tracker_, {pid_, 0, monotonic_now()}, in_process::cpu_times_of(threads),
                     cause);
}

std::optional<Nanoseconds> SignalEngine::flush() {
    if (keeper_) scanner_ ? drain_and_settle() : drain();
    return monotonic_now();
}

void SignalEngine::drain() {
    keeper_->drain([&] {
        for (uint64_t end = exchange.samples.end(); exchange.samples.pop(end, record_);)
            pass_on(record_);
    });
    if (uint64_t dropped = exchange.samples.take_dropped(); dropped != 0)
        tracker_->sink().write(journal::LossEvent{journal::LossCause::kBacklog, dropped});
}

void SignalEngine::pass_on(Bytes record) {
    ByteReader reader(record);
    SampleHeader header;
    std::memcpy(&header, reader.take(sizeof header).data(), sizeof header);
    handler_time_ += header.cost;
    frames_.resize(header.stack.frame_count);
    for (Address& frame : frames_) frame = reader.read<Address>();
    const tracking::AddressSpace* space = keeper_->space_of(header.stack.version);
    if (space == nullptr && !header.was_blocked) return;
    tracking::Moment moment{process_->event.pid, header.tid, header.time};
    balances_.count(header.tid, header.weight);
    if (header.was_blocked)
        return tracker_->add_unsampled(moment, header.weight, journal::WalkEnd::kSignalBlocked);
    tracking::RawStack stack{.user = frames_, .end = header.stack.end, .space = space};
    if (!header.name.view().empty()) tracker_->rename(moment, header.name.view());
    if (header.stack.hold != 0 && held_reader_)
        moment.tid = held_reader_->add_frames(exchange, header.stack, moment, stack);
    tracker_->sample(*process_, moment, stack, {header.weight}, header.cpu,
                     as_text(reader.take(reader.remaining())));
}

}  // namespace sonde::engines::signal
