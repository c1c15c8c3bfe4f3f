#include "engines/signal/engine.hpp"

#include "base/byte_reader.hpp"
#include "base/clock.hpp"
#include "engines/signal/handler.hpp"
#include "engines/signal/timers.hpp"

namespace sonde::engines::signal {

Nanoseconds SignalEngine::interval_for(double rate) { return std::max(interval_of(rate), tick()); }

void SignalEngine::reset_after_fork() noexcept {
    reset_timers_after_fork();
    reset_sampler_after_fork();
}

Result<> SignalEngine::run(Nanoseconds interval) {
    if (!exchange.prepare()) return Error{"there is no memory for the signal engine", ENOMEM};
    keeper_.begin();
    interval_ = interval;
    start_timers();
    auto error = roster_->take_error();
    if (!error) return {};
    halt();
    return *error;
}

void SignalEngine::start_timers() {
    roster_.reset();
    signal_ = install_handler();
    set_timer_plan(signal_, interval_);
    roster_.emplace(!threads_register_).update();
}

void SignalEngine::stop_timers() noexcept {
    set_timer_plan(0, 0);
    roster_.reset();
    if (signal_ != 0) remove_handler(std::exchange(signal_, 0));
}

void SignalEngine::halt() {
    stop_timers();
    keeper_.withdraw();
    drain();
}

Nanoseconds SignalEngine::poll() {
    if (!roster_) return local::kForever;
    keeper_.serve();
    Nanoseconds next_census = roster_->take_census();
    if (Nanoseconds now = monotonic_now(); now >= next_round_) {
        Nanoseconds every = threads_register_ ? local::kFlushEvery : local::kPollEvery;
        next_round_ = (now / every + 1) * every;
        look_after_threads();
    } else if (exchange.samples.is_filling()) {
        drain();
    }
    return std::min(next_round_, next_census);
}

void SignalEngine::look_after_threads() {
    if (!has_handler(signal_)) start_timers();
    Nanoseconds now = monotonic_now();
    auto alive = roster_->may_have_changed() ? std::optional(roster_->update()) : std::nullopt;
    drain();
    if (alive) tracker_.keep_threads(process_, *alive, now);
    if (auto error = roster_->take_error())
        tracker_.sink().write(trace::NoteEvent{"some threads are not sampled: " + error->message});
}

void SignalEngine::drain() {
    keeper_.drain([&] {
        for (uint64_t end = exchange.samples.end(); exchange.samples.pop(end, record_);)
            pass_on(record_);
    });
    if (uint64_t dropped = exchange.samples.take_dropped(); dropped != 0)
        tracker_.sink().write(trace::LossEvent{trace::LossCause::kBacklog, dropped});
}

void SignalEngine::pass_on(Bytes record) {
    ByteReader reader(record);
    SampleHeader header;
    std::memcpy(&header, reader.take(sizeof header).data(), sizeof header);
    handler_time_ += header.cost;
    frames_.resize(header.stack.frame_count);
    for (Address& frame : frames_) frame = reader.read<Address>();
    const trace::AddressSpace* space = keeper_.space_of(header.stack.version);
    if (space == nullptr) return;
    trace::Moment moment{process_.event.pid, header.tid, header.time};
    if (!header.name.view().empty()) tracker_.rename(moment, header.name.view());
    tracker_.sample(process_, moment, {.user = frames_, .end = header.stack.end, .space = space},
                    {header.weight}, header.cpu, as_text(reader.take(reader.remaining())));
}

}  // namespace sonde::engines::signal
