#include "engines/perf/engine.hpp"

#include <algorithm>
#include <cmath>

#include "base/clock.hpp"

namespace sonde::engines {
namespace {

constexpr uint64_t kLongestPath = 4096;

bool holds_changes(size_t ring) { return ring % 2 == 1; }

}  // namespace

PerfEngine::PerfEngine(PerfEvents events, trace::Tracker& tracker, perf::Kernel& kernel)
    : events_(std::move(events)),
      tracker_(tracker),
      kernel_(kernel),
      translator_(tracker),
      cpus_(events_.cpus.size(), {events_.cycle_time, {}}),
      losses_(2 * events_.cpus.size()) {
    for (size_t ring = 0; ring < losses_.size(); ring++) {
        merger_.add(event_of(ring),
                    kRecordOverhead + (holds_changes(ring) ? kLongestPath : events_.stack_copy),
                    holds_changes(ring));
        polled_.push_back({event_of(ring).descriptor(), POLLIN, 0});
    }
    polled_.push_back({-1, POLLIN, 0});
}

perf::Event& PerfEngine::event_of(size_t ring) {
    CpuEvents& cpu = events_.cpus[ring / 2];
    return holds_changes(ring) ? cpu.changes : cpu.samples;
}

void PerfEngine::pump(int wake, Nanoseconds timeout) {
    polled_.back().fd = wake;
    auto milliseconds =
        static_cast<int>((std::max<Nanoseconds>(timeout, 0) + kMillisecond - 1) / kMillisecond);
    if (kernel_.poll(polled_, records_left_ ? 0 : milliseconds) > 0) {
        for (pollfd& entry : polled_) {
            if ((entry.revents & POLLHUP) != 0) entry.fd = -1;
        }
    }
    drain();
}

bool PerfEngine::targets_gone() const {
    return std::all_of(polled_.begin(), polled_.end() - 1,
                       [](const pollfd& entry) { return entry.fd < 0; });
}

void PerfEngine::drain() {
    records_left_ = merger_.drain(*this);
    if (std::exchange(saw_gap_, false)) tracker_.end_blind_spell(monotonic_now());
}

void PerfEngine::on_gap(size_t /*ring*/) {
    saw_gap_ = true;
    tracker_.begin_blind_spell();
}

void PerfEngine::on_record(size_t ring, const perf::Record& record, uint64_t time) {
    const perf::Layout& layout = event_of(ring).layout();
    perf::Decoded decoded = perf::decode(record, layout);
    time += static_cast<uint64_t>(events_.clock_offset);
    if (auto* sample = std::get_if<perf::Sample>(&decoded)) {
        sample->time = time;
        // The kernel varies the cycles between samples, so each sample is weighed by its own.
        double cycle_time = cpus_[ring / 2].cycle_time;
        Nanoseconds weight = cycle_time > 0
                                 ? std::llround(static_cast<double>(sample->period) * cycle_time)
                                 : events_.interval;
        translator_.sample(*sample, layout, weight,
                           static_cast<uint32_t>(events_.cpus[ring / 2].cpu));
    } else if (const auto* lost = std::get_if<perf::Lost>(&decoded)) {
        count_loss(ring, lost->count);
    } else if (const auto* dropped = std::get_if<perf::LostSamples>(&decoded)) {
        tracker_.sink().write(trace::LossEvent{trace::LossCause::kDropped, dropped->count});
    } else if (const auto* throttle = std::get_if<perf::Throttle>(&decoded)) {
        if (throttle->stopped)
            tracker_.sink().write(trace::LossEvent{trace::LossCause::kThrottled, 1});
    } else {
        translator_.change(decoded, static_cast<Nanoseconds>(time));
    }
}

void PerfEngine::count_loss(size_t ring, uint64_t count) {
    losses_[ring] += count;
    auto cause =
        holds_changes(ring) ? trace::LossCause::kMappingRecords : trace::LossCause::kRingFull;
    tracker_.sink().write(trace::LossEvent{cause, count});
}

Nanoseconds PerfEngine::measure_cpu_time() {
    Nanoseconds total = 0;
    for (size_t i = 0; i < cpus_.size(); i++) {
        if (auto reading = events_.cpus[i].changes.read())
            total += static_cast<Nanoseconds>(reading->time_running);
        if (events_.cycle_time == 0) continue;
        CpuState& cpu = cpus_[i];
        auto now = events_.cpus[i].samples.read();
        if (!now || now->count <= cpu.last_reading.count ||
            now->time_running < cpu.last_reading.time_running + kMillisecond) {
            continue;
        }
        cpu.cycle_time = static_cast<double>(now->time_running - cpu.last_reading.time_running) /
                         static_cast<double>(now->count - cpu.last_reading.count);
        // Time in the kernel adds no cycles where it is excluded, and would pass for a slow clock.
        constexpr double kMaxSlowdown = 1.5;
        if (!events_.samples_kernel)
            cpu.cycle_time = std::min(cpu.cycle_time, kMaxSlowdown * events_.cycle_time);
        cpu.last_reading = *now;
    }
    return total;
}

void PerfEngine::stop() {
    // It can fail only for an event that has stopped already.
    for (size_t ring = 0; ring < losses_.size(); ring++) std::ignore = event_of(ring).disable();
    drain();
    // A loss at the very end has no later record to announce it.
    for (size_t ring = 0; ring < losses_.size(); ring++) {
        auto reading = event_of(ring).read();
        if (!reading || reading->lost <= losses_[ring]) continue;
        if (merger_.was_ever_full(ring)) {
            count_loss(ring, reading->lost - losses_[ring]);
        } else {
            // Some kernels count the periods that a late timer missed in the same number.
            tracker_.sink().write(
                trace::LossEvent{trace::LossCause::kSkipped, reading->lost - losses_[ring]});
        }
    }
}

}  // namespace sonde::engines
