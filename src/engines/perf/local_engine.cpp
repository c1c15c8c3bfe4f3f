#include "engines/perf/local_engine.hpp"

#include "engines/perf/events.hpp"
#include "in_process/state/threads.hpp"
#include "in_process/walking/code_map.hpp"
#include "tracking/system.hpp"

namespace sonde::engines {
namespace {

/// Each new thread starts a whole period from its first sample, so each exit hides about one. Too
/// much goes unseen once there have been a few, and one for every so many samples.
constexpr size_t kFewestExits = 3;
constexpr size_t kSamplesPerExit = 10;
constexpr Nanoseconds kHalfLife = 10 * kSecond;
constexpr Nanoseconds kPeriodForShortThreads = kMillisecond / 2;

}  // namespace

LocalPerfEngine::LocalPerfEngine(tracking::Tracker& tracker, tracking::Tracker::Process& process,
                                 LocalPerfOptions options, perf::Kernel& kernel)
    : tracker_(tracker),
      process_(process),
      options_(options),
      kernel_(kernel),
      translator_(tracker),
      clock_offset_(clock_offset(kernel)),
      next_halving_(monotonic_now() + kHalfLife) {}

LocalPerfEngine::~LocalPerfEngine() { in_process::keep_slots_since(in_process::kForever); }

Result<> LocalPerfEngine::run(Nanoseconds interval) {
    interval_ = interval;
    thinning_ = Thinning(has_short_threads_ ? static_cast<uint64_t>(std::max<Nanoseconds>(
                                                  interval / kPeriodForShortThreads, 1))
                                            : 1);
    options_.period = interval / static_cast<Nanoseconds>(thinning_.run());
    Nanoseconds start = monotonic_now();
    SONDE_ASSIGN(events_, open_local_events(options_, kernel_));
    in_process::keep_slots_since(start);
    merger_ = {};
    for (perf::Event& ring : events_->rings)
        merger_.add(ring, kRecordOverhead + events_->stack_copy, true);
    counted_event_.clear();
    // What is mapped from here on is reported, and replayed over this scan.
    tracker_.end_blind_spell(0);
    tracker_.rescan(process_, tracking::scan_mappings(process_.event.pid));
    process_.trusted_from = 0;
    for (const tracking::Mapping& mapping : process_.space.mappings()) {
        if (in_process::is_lasting(mapping)) process_.lasting.map(mapping);
    }
    tracker_.keep_threads(process_, in_process::host_threads(), start);
    next_read_ = monotonic_now() + events_->read_every;
    return {};
}

void LocalPerfEngine::halt() {
    if (!events_) return;
    events_->sources.clear();
    drain();
    events_.reset();
    in_process::keep_slots_since(in_process::kForever);
}

Nanoseconds LocalPerfEngine::poll() {
    if (!events_) return in_process::kForever;
    Nanoseconds now = monotonic_now();
    if (now < next_read_) return next_read_;
    drain();
    weigh_exits(now);
    if (has_short_threads_ && !options_.is_choosy && thinning_.run() == 1 &&
        interval_ >= 2 * kPeriodForShortThreads) {
        halt();
        if (Result<> faster = run(interval_); !faster) {
            tracker_.sink().write(
                journal::NoteEvent{"sampling stopped: " + faster.error().message});
            return in_process::kForever;
        }
    }
    return next_read_ = (now / events_->read_every + 1) * events_->read_every;
}

void LocalPerfEngine::drain() {
    if (!events_) return;
    Nanoseconds start = monotonic_now();
    label_clock_.calibrate();
    merger_.drain(*this);
    if (std::exchange(saw_gap_, false)) tracker_.end_blind_spell(monotonic_now());
    in_process::keep_slots_since(start);
}

void LocalPerfEngine::on_gap(size_t /*ring*/) {
    saw_gap_ = true;
    tracker_.begin_blind_spell();
}

void LocalPerfEngine::on_record(size_t ring, const perf::Record& record, uint64_t time) {
    perf::Decoded decoded = perf::decode(record, events_->rings[ring].layout());
    Nanoseconds when = static_cast<Nanoseconds>(time) + clock_offset_;
    const auto* fork = std::get_if<perf::Fork>(&decoded);
    if (auto* sample = std::get_if<perf::Sample>(&decoded)) {
        sample->time = static_cast<uint64_t>(when);
        on_sample(*sample, ring);
    } else if (const auto* lost = std::get_if<perf::Lost>(&decoded)) {
        tracker_.sink().write(journal::LossEvent{
            journal::LossCause::kRingFull, (lost->count + thinning_.run() - 1) / thinning_.run()});
    } else if (const auto* throttle = std::get_if<perf::Throttle>(&decoded)) {
        if (throttle->stopped)
            tracker_.sink().write(journal::LossEvent{journal::LossCause::kThrottled, 1});
    } else if (fork == nullptr || fork->pid == process_.event.pid) {
        if (const auto* exit = std::get_if<perf::Exit>(&decoded)) on_exit(exit->tid);
        translator_.change(decoded, when);
    }
}

void LocalPerfEngine::on_exit(uint32_t tid) {
    for (size_t ring = 0; ring < events_->rings.size(); ring++) counted_event_.erase({tid, ring});
    recent_exits_++;
}

void LocalPerfEngine::weigh_exits(Nanoseconds now) {
    if (now >= next_halving_) {
        next_halving_ = now + kHalfLife;
        recent_exits_ -= recent_exits_ / 2;
        recent_samples_ /= 2;
    }
    if (recent_exits_ < kFewestExits || recent_exits_ * kSamplesPerExit < recent_samples_) return;
    has_short_threads_ = true;
    if (options_.is_choosy) shortcoming_ = "threads are too short for perf";
}

void LocalPerfEngine::on_sample(const perf::Sample& sample, size_t ring) {
    if (sample.pid != process_.event.pid) return;
    if (counted_event_.try_emplace({sample.tid, ring}, sample.id).first->second != sample.id ||
        !thinning_.keeps_next())
        return;
    recent_samples_++;
    auto time = static_cast<Nanoseconds>(sample.time);
    std::optional<std::string_view> labels = "";
    if (const in_process::ThreadSlot* slot = in_process::slot_at(sample.tid, time))
        labels = slot->labels.read(label_clock_.stamp_at(time), labels_);
    if (!labels) {
        tracker_.sink().write(journal::LossEvent{journal::LossCause::kLabels, 1});
        if (options_.is_choosy) shortcoming_ = "labels change too fast for perf";
    }
    translator_.sample(sample, {interval_}, static_cast<uint32_t>(events_->cpus[ring]),
                       labels.value_or(""));
}

}  // namespace sonde::engines
