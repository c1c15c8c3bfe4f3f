// The part of PerfEngine that weighs samples, and keeps the time of lost ones in the totals.
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "engines/perf/engine.hpp"
#include "os/clock.hpp"

namespace sonde::engines {
namespace {

Nanoseconds busy_time_of_system(perf::Kernel& kernel) {
    // User, nice, system, idle, waiting for I/O, and two kinds of interrupt.
    std::string line = kernel.setting("/proc/stat").value_or("");
    std::string_view rest = line;
    take_word(rest);
    uint64_t ticks = 0;
    for (int is_busy : {1, 1, 1, 0, 0, 1, 1})
        ticks += parse_number(take_word(rest)).value_or(0) * is_busy;
    return static_cast<Nanoseconds>(ticks) * (kSecond / ::sysconf(_SC_CLK_TCK));
}

}  // namespace

tracking::Weight PerfEngine::weigh(size_t ring, const perf::Sample& sample) {
    if (counter_ != 0) {
        uint64_t count = (owner_of(ring).layout().sample_type & PERF_SAMPLE_PERIOD) != 0
                             ? sample.period
                             : events_.options.event->attributes.sample_period;
        count *= thinning_.run();
        if ((owner_of(ring).layout().sample_type & PERF_SAMPLE_STREAM_ID) != 0)
            count = event_counts_.take(sample, tracker_);
        sampled_count_ += count;
        return {.counter = counter_, .count = static_cast<int64_t>(count)};
    }
    // The kernel varies the cycles between samples, so each sample is weighed by its own period.
    double cycle_time = cpus_[events_.cpu_of(ring)].cycle_time;
    Nanoseconds time = cycle_time > 0
                           ? std::llround(static_cast<double>(sample.period) * cycle_time)
                           : events_.interval * period_multiplier_;
    return {time * static_cast<Nanoseconds>(thinning_.run())};
}

void PerfEngine::slow_down(uint32_t divisor) {
    drain();
    if (!events_.options.takes_samples) return;
    // A new period would not reach the copies of an event that threads have inherited.
    if (!is_cpu_wide() || counter_ != 0) {
        thinning_ = Thinning(divisor);
        return;
    }
    const perf_event_attr& opened = events_.attributes[raw(RingKind::kSamples)];
    uint64_t amount = opened.freq ? std::max<uint64_t>(opened.sample_freq / divisor, 1)
                                  : opened.sample_period * divisor;
    for (size_t ring = 0; ring < rings_.size(); ring++) {
        // The ioctl can fail only for a CPU that has gone offline.
        if (events_.kind_of(ring) == RingKind::kSamples)
            std::ignore =
                owner_of(ring).control(PERF_EVENT_IOC_PERIOD, reinterpret_cast<uintptr_t>(&amount));
    }
    period_multiplier_ = divisor;
}

tracking::Moment PerfEngine::unknown_thread() {
    tracking::Moment nobody{0, 0, monotonic_now()};
    if (!tracker_.follows(nobody.pid)) tracker_.attach(nobody, "[unknown]");
    tracker_.rename(nobody, "[unknown]");
    return nobody;
}

void PerfEngine::compare_with_count() {
    uint64_t count = 0;
    for (size_t ring = 0; ring < rings_.size(); ring++)
        count += events_.kind_of(ring) == RingKind::kSamples ? read_ring(ring).raw_count : 0;
    // A smaller difference is ordinary sampling error.
    uint64_t noticeable = count / 50;
    if (std::max(count, sampled_count_) - std::min(count, sampled_count_) <= noticeable) return;
    // In other scopes, the count can include threads that are left out, or have two events.
    if (count > sampled_count_ && events_.options.scope == PerfScope::kCommand) {
        tracking::Moment nobody = unknown_thread();
        auto cause = std::ranges::count(rings_, 0U, &Ring::announced_losses) == std::ssize(rings_)
                         ? journal::WalkEnd::kBetweenSamples
                         : journal::WalkEnd::kNoSpace;
        return tracker_.sample(
            *tracker_.find(nobody.pid), nobody, {.end = cause},
            {.counter = counter_, .count = static_cast<int64_t>(count - sampled_count_)}, 0);
    }
    tracker_.sink().write(
        journal::NoteEvent{format("the samples stand for {}, and the kernel counted {}.{}",
                                  counted(sampled_count_, "event"), with_commas(count),
                                  events_.options.event->attributes.freq
                                      ? " A fixed --count follows bursts better than a rate does"
                                      : "")});
}

void PerfEngine::count_loss(size_t ring, uint64_t count) {
    rings_[ring].announced_losses += count;
    // This loss is not reported: the wait's stack is read from outside instead, as it is for an
    // unprivileged user.
    if (events_.kind_of(ring) >= RingKind::kWaits) return;
    if (events_.kind_of(ring) == RingKind::kChanges)
        return tracker_.sink().write(
            journal::LossEvent{journal::LossCause::kMappingRecords, count});
    if (!events_.options.takes_samples) {
        if (accounts_) accounts_->on_loss(journal::WalkEnd::kShortBursts);
        return;
    }
    // The count would include the records of context switches, where there are any.
    bool tells_time = is_cpu_wide() && !events_.options.records_switches();
    if (counter_ == 0 && (accounts_ || tells_time))
        return add_unowned_loss(count, events_.interval * period_multiplier_);
    tracker_.sink().write(journal::LossEvent{journal::LossCause::kRingFull, count});
}

perf::Reading PerfEngine::read_ring(size_t ring) {
    perf::Reading sum = rings_[ring].closed;
    for (const std::vector<perf::Event>& target : events_.targets) {
        if (auto reading = target[ring].read()) sum += *reading;
    }
    return sum;
}

Nanoseconds PerfEngine::measure_cpu_time() {
    Nanoseconds total = 0;
    for (size_t i = 0; i < cpus_.size(); i++) {
        size_t first_ring = i * events_.attributes.size();
        total +=
            static_cast<Nanoseconds>(read_ring(first_ring + raw(RingKind::kChanges)).time_running);
        if (events_.cycle_time == 0) continue;
        CpuState& cpu = cpus_[i];
        perf::Reading now = read_ring(first_ring + raw(RingKind::kSamples));
        if (now.raw_count <= cpu.last_reading.raw_count ||
            now.time_running < cpu.last_reading.time_running + kMillisecond)
            continue;
        cpu.cycle_time = static_cast<double>(now.time_running - cpu.last_reading.time_running) /
                         static_cast<double>(now.raw_count - cpu.last_reading.raw_count);
        cpu.last_reading = now;
    }
    if (events_.options.scope == PerfScope::kSystem) total = busy_time_of_system(kernel_);
    return accounts_ ? accounts_->total(drained_at_) : total - cpu_time_at_start_;
}

void PerfEngine::add_unfollowed_sample(tracking::Moment moment, Nanoseconds weight) {
    if (!accounts_ || is_handed_over(moment, false) || accounts_->exits().watches(moment.pid))
        return;
    accounts_->count_after_exit(0, weight);
    tracker_.add_unsampled(unknown_thread(), weight, journal::WalkEnd::kNotPermitted);
}

void PerfEngine::count_sample(tracking::Moment moment, Nanoseconds weight) {
    if (!accounts_) return;
    has_exited(moment.tid) ? accounts_->count_after_exit(moment.pid, weight)
                           : accounts_->count(moment, weight);
}

void PerfEngine::add_lost_sample(tracking::Moment moment, Nanoseconds weight) {
    tracker_.sink().write(journal::LossEvent{journal::LossCause::kRingFull, 1});
    count_sample(moment, weight);
    tracker_.process_for_sample(moment);
    tracker_.add_unsampled(moment, weight, journal::WalkEnd::kNoSpace);
}

void PerfEngine::add_unowned_loss(uint64_t count, Nanoseconds weight) {
    tracker_.sink().write(journal::LossEvent{journal::LossCause::kRingFull, count});
    if (accounts_) return accounts_->on_loss(journal::WalkEnd::kNoSpace);
    tracker_.add_unsampled(unknown_thread(), static_cast<Nanoseconds>(count) * weight,
                           journal::WalkEnd::kNoSpace);
}

}  // namespace sonde::engines
