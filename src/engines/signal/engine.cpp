#include "engines/signal/engine.hpp"

#include "base/byte_reader.hpp"
#include "in_process/signals/timers.hpp"
#include "os/clock.hpp"

namespace sonde::engines::signal {

Nanoseconds SignalEngine::interval_for(double rate) {
    return std::max(interval_of(rate), in_process::tick());
}

void SignalEngine::reset_after_fork() noexcept {
    in_process::reset_after_fork();
    reset_sampler_after_fork();
}

Result<> SignalEngine::run(Nanoseconds interval) {
    if (!exchange.prepare()) return Error{"there is no memory for the signal engine", ENOMEM};
    keeper_.begin();
    ring_watch_.poll();
    interval_ = interval;
    std::ignore = in_process::take_timer_error();
    std::optional<Error> error;
    if (in_process::start_timers(interval, take_sample) || in_process::are_timers_retired()) {
        accounted_.clear();
        for (uint32_t tid : roster_.emplace(!threads_register_).update())
            accounted_[tid] = in_process::thread_cpu_time(tid);
        error = roster_->take_error();
    } else {
        error = fail("a seccomp filter forbids the timers or their signal");
    }
    if (!error) return {};
    halt();
    return *error;
}

void SignalEngine::stop_timers() noexcept {
    if (!roster_) return;
    in_process::stop_timers();
    roster_.reset();
}

void SignalEngine::halt() {
    bool was_running = roster_.has_value();
    stop_timers();
    keeper_.withdraw();
    was_running ? drain_and_settle() : drain();
}

Nanoseconds SignalEngine::poll() {
    if (!roster_) return in_process::kForever;
    keeper_.serve();
    Nanoseconds next = std::min(roster_->take_census(), ring_watch_.poll());
    if (Nanoseconds now = monotonic_now(); now >= next_round_) {
        Nanoseconds every = threads_register_ ? engines::kFlushEvery : engines::kPollEvery;
        next_round_ = (now / every + 1) * every;
        look_after_threads();
    } else if (exchange.samples.is_filling()) {
        drain();
    }
    return std::min(next_round_, next);
}

void SignalEngine::look_after_threads() {
    Nanoseconds now = monotonic_now();
    auto alive = roster_->may_have_changed() ? std::optional(roster_->update()) : std::nullopt;
    drain_and_settle();
    if (alive) {
        tracker_.keep_threads(process_, *alive, now);
        erase_if(accounted_,
                 [&](auto entry) { return !std::ranges::binary_search(*alive, entry.first); });
    }
    if (auto error = roster_->take_error())
        tracker_.sink().write(
            journal::NoteEvent{"some threads are not sampled: " + error->message});
}

void SignalEngine::drain_and_settle() {
    bool is_retired = in_process::are_timers_retired();
    if (!is_retired && in_process::samples_kernel_time()) return drain();
    // The clocks come first, so that no sample of the time that they show is still to come.
    std::vector<std::pair<uint32_t, Nanoseconds>> clocks;
    for (uint32_t tid : in_process::host_threads())
        clocks.emplace_back(tid, in_process::thread_cpu_time(tid));
    drain();
    for (auto [tid, clock] : clocks) {
        // The last interval belongs to the next sample.
        Nanoseconds missing = clock - accounted_[tid] - (is_retired ? 0 : interval_);
        if (missing <= 0) continue;
        accounted_[tid] += missing;
        tracker_.add_unsampled(
            {process_.event.pid, tid, monotonic_now()}, missing,
            is_retired ? journal::WalkEnd::kSandboxed : journal::WalkEnd::kNoHarmlessStop);
    }
}

void SignalEngine::drain() {
    keeper_.drain([&] {
        for (uint64_t end = exchange.samples.end(); exchange.samples.pop(end, record_);)
            pass_on(record_);
    });
    if (uint64_t dropped = exchange.samples.take_dropped(); dropped != 0)
        tracker_.sink().write(journal::LossEvent{journal::LossCause::kBacklog, dropped});
}

void SignalEngine::pass_on(Bytes record) {
    ByteReader reader(record);
    SampleHeader header;
    std::memcpy(&header, reader.take(sizeof header).data(), sizeof header);
    handler_time_ += header.cost;
    frames_.resize(header.stack.frame_count);
    for (Address& frame : frames_) frame = reader.read<Address>();
    const tracking::AddressSpace* space = keeper_.space_of(header.stack.version);
    if (space == nullptr && !header.was_blocked) return;
    tracking::Moment moment{process_.event.pid, header.tid, header.time};
    accounted_[header.tid] += header.weight;
    if (header.was_blocked)
        return tracker_.add_unsampled(moment, header.weight, journal::WalkEnd::kSignalBlocked);
    if (!header.name.view().empty()) tracker_.rename(moment, header.name.view());
    tracker_.sample(process_, moment, {.user = frames_, .end = header.stack.end, .space = space},
                    {header.weight}, header.cpu, as_text(reader.take(reader.remaining())));
}

}  // namespace sonde::engines::signal
