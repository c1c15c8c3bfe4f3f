#include "engines/signal/engine.hpp"

#include "base/byte_reader.hpp"
#include "base/clock.hpp"
#include "engines/signal/handler.hpp"
#include "engines/signal/timers.hpp"
#include "trace/system.hpp"

namespace sonde::engines::signal {
namespace {

constexpr uint64_t kTablesReadAtStart = 4 * kMiB;
/// Scans that no handler waits for take at most this part of the time.
constexpr int64_t kScanShare = 200;

}  // namespace

Nanoseconds SignalEngine::interval_for(double rate) { return std::max(interval_of(rate), tick()); }

void SignalEngine::reset_after_fork() noexcept {
    reset_timers_after_fork();
    reset_sampler_after_fork();
}

SignalEngine::~SignalEngine() {
    if (silence()) return;
    // Better a leak than a handler that wakes up to freed memory.
    std::ignore = map_.release();
    for (Retired& retired : retired_) std::ignore = retired.map.release();
}

Result<> SignalEngine::run(Nanoseconds interval) {
    if (!prepare_sampler()) return Error{"there is no memory for the signal engine", ENOMEM};
    std::unique_ptr<CodeMap> map = scan();
    map->load_tables(kTablesReadAtStart);
    publish(std::move(map));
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

bool SignalEngine::silence() noexcept {
    set_timer_plan(0, 0);
    roster_.reset();
    exchange.map = nullptr;
    if (signal_ != 0) remove_handler(std::exchange(signal_, 0));
    local::Bell silent;
    for (Nanoseconds deadline = monotonic_now() + kSecond; !exchange.leases.is_idle();) {
        if (monotonic_now() > deadline) return false;
        exchange.requests.answer(exchange.requests.latest());
        silent.wait(0, monotonic_now() + kMillisecond / 10);
    }
    return true;
}

void SignalEngine::halt() {
    silence();
    drain();
}

std::unique_ptr<CodeMap> SignalEngine::scan() {
    Nanoseconds start = monotonic_now();
    exchange.is_stale = false;
    std::vector<trace::MappedFile> files = trace::scan_mappings(local::own_pid());
    std::erase_if(files,
                  [](const trace::MappedFile& file) { return trace::is_side_file(file.path); });
    if (!files.empty()) tracker_.rescan(process_, files);
    std::unique_ptr<CodeMap> map = CodeMap::of(process_.space, files, map_.get());
    next_unasked_scan_ = start + kScanShare * (monotonic_now() - start);
    return map;
}

void SignalEngine::publish(std::unique_ptr<CodeMap> map) {
    // Whatever may run out of memory comes while all maps have an owner.
    Retired& retired = retired_.emplace_back();
    retired.map = std::exchange(map_, std::move(map));
    exchange.map = map_.get();
    retired.users = exchange.leases.mark();
}

void SignalEngine::serve_handlers() {
    uint32_t ticket = exchange.requests.latest();
    if (auto better = map_->with_wanted()) publish(std::move(better));
    if (exchange.is_stale &&
        (!exchange.requests.is_answered(ticket) || monotonic_now() >= next_unasked_scan_)) {
        auto map = scan();
        bool is_same = map->has_same_code(*map_);
        exchange.futile_scans = is_same ? exchange.futile_scans + 1 : 0;
        if (!is_same) publish(std::move(map));
    }
    exchange.requests.answer(ticket);
}

Nanoseconds SignalEngine::poll() {
    if (!roster_) return local::kForever;
    serve_handlers();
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
    for (Retired& retired : retired_) {
        if (!retired.last_sample && retired.users && exchange.leases.has_passed(*retired.users))
            retired.last_sample = exchange.samples.end();
    }
    for (uint64_t end = exchange.samples.end(); exchange.samples.pop(end, record_);)
        pass_on(record_);
    if (uint64_t dropped = exchange.samples.take_dropped(); dropped != 0)
        tracker_.sink().write(trace::LossEvent{trace::LossCause::kBacklog, dropped});
    retired_.remove_if([](const Retired& retired) {
        return retired.last_sample && exchange.samples.has_read_to(*retired.last_sample);
    });
}

void SignalEngine::pass_on(Bytes record) {
    ByteReader reader(record);
    SampleHeader header;
    std::memcpy(&header, reader.take(sizeof header).data(), sizeof header);
    frames_.resize(header.frame_count);
    for (Address& frame : frames_) frame = reader.read<Address>();
    const CodeMap* map = map_.get();
    for (const Retired& retired : retired_) {
        if (retired.map && retired.map->version == header.version) map = retired.map.get();
    }
    // Any other version is from an earlier recording, whose handler was stuck.
    if (map == nullptr || map->version != header.version) return;
    trace::Moment moment{process_.event.pid, header.tid, header.time};
    if (!header.name.view().empty()) tracker_.rename(moment, header.name.view());
    tracker_.sample(process_, moment, {.user = frames_, .end = header.end, .space = &map->space},
                    {header.weight}, header.cpu, as_text(reader.take(reader.remaining())));
}

}  // namespace sonde::engines::signal
