#include "engines/perf/events.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>

#include <ctime>

#include "base/error.hpp"
#include "decoders/perf/registers.hpp"
#include "engines/perf/event_counts.hpp"
#include "engines/perf/scheduler_records.hpp"
#include "os/clock.hpp"

namespace sonde::engines {
namespace {

/// A sample stops its thread for 10 us or more, so a faster timer would overrun and skip periods.
constexpr double kMaxRate = 25'000;
constexpr uint32_t kReducedStackCopy = 32 * kKiB;
constexpr uint64_t kMaxRingsSize = 128 * kMiB;
constexpr uint64_t kMinRingSize = 32 * kKiB;
constexpr uint64_t kMaxChangesRingSize = 512 * kKiB;
/// How long a sample ring should take to fill, since the recorder may be descheduled, or busy
/// reading the symbols of a program as large as Node.js.
constexpr Nanoseconds kWantedSlack = 250 * kMillisecond;
constexpr Nanoseconds kLongestBatch = 60 * kMillisecond;
constexpr Nanoseconds kSlackAtWakeUp = 40 * kMillisecond;
constexpr Nanoseconds kSlackForFullCopy = 15 * kMillisecond;

struct Plan {
    PerfOptions options;
    Nanoseconds interval = 0;
    bool cycles = false;
    bool kernel = true;
    /// Linux 5.12 and 6.0 added these.
    bool build_ids = true;
    bool lost_counts = true;
    /// Linux 6.12 added counts to the samples of inherited events.
    bool sampled_counts = true;
    uint64_t ring_size = 0;
    uint32_t stack_copy = 0;

    std::optional<SchedulerTracepoints> tracepoints;

    size_t kinds() const {
        if (!options.records_waits || !options.takes_samples || !kernel) return 2;
        return tracepoints ? 4 : 3;
    }
    uint64_t size_of(RingKind kind) const {
        if (!options.takes_samples && kind == RingKind::kChanges)
            return std::min(ring_size, kMaxChangesRingSize);
        return kind == RingKind::kChanges || kind == RingKind::kWakeUps
                   ? std::clamp(ring_size / 8, kMinRingSize, kMaxChangesRingSize)
                   : ring_size;
    }
};

perf_event_attr shared_attributes(const Plan& plan,
                                  perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE}) {
    attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attributes.read_format =
        PERF_FORMAT_TOTAL_TIME_RUNNING | (plan.lost_counts ? PERF_FORMAT_LOST : 0);
    PerfScope scope = plan.options.scope;
    // A thread that is born while we attach can get two sets of events, which the id tells apart.
    if (scope == PerfScope::kProcesses) attributes.sample_type |= PERF_SAMPLE_ID;
    attributes.disabled = true;
    attributes.enable_on_exec = scope == PerfScope::kCommand;
    attributes.inherit = scope == PerfScope::kCommand || scope == PerfScope::kProcesses;
    attributes.sample_id_all = attributes.watermark = attributes.use_clockid = true;
    attributes.clockid = CLOCK_MONOTONIC;
    attributes.exclude_kernel = !plan.kernel;
    attributes.exclude_hv = true;
    return attributes;
}

perf_event_attr chosen_attributes(const Plan& plan, const ChosenEvent& event) {
    perf_event_attr attributes = shared_attributes(plan, event.attributes);
    // Keep the kernel included, so that the user sees the permission error and not an empty
    // profile.
    if (event.needs_kernel) attributes.exclude_kernel = false;
    // PMUs that cannot tell privilege levels apart refuse any exclude flag.
    attributes.exclude_hv = attributes.exclude_kernel || event.attributes.exclude_hv;
    if (event.is_clock) attributes.freq = false;
    if (event.is_clock) attributes.sample_period = static_cast<uint64_t>(plan.interval);
    // With PERF_SAMPLE_PERIOD and a fixed period, a software event is sampled at every occurrence.
    // A period of 1 still needs the field, since a tracepoint can count more than 1 at a time.
    if (attributes.freq || attributes.sample_period == 1)
        attributes.sample_type |= PERF_SAMPLE_PERIOD;
    if (attributes.freq && attributes.inherit && plan.sampled_counts)
        attributes.sample_type |= EventCounts::kSampleFields;
    return attributes;
}

perf_event_attr sample_attributes(const Plan& plan) {
    perf_event_attr attributes = shared_attributes(plan);
    if (plan.options.event) {
        attributes = chosen_attributes(plan, *plan.options.event);
    } else if (plan.cycles) {
        attributes.type = PERF_TYPE_HARDWARE;
        attributes.config = PERF_COUNT_HW_CPU_CYCLES;
        attributes.freq = true;
        attributes.sample_freq =
            static_cast<uint64_t>(std::max<Nanoseconds>(kSecond / plan.interval, 1));
        attributes.sample_type |= PERF_SAMPLE_PERIOD;
    } else {
        attributes.config = PERF_COUNT_SW_CPU_CLOCK;
        attributes.sample_period = static_cast<uint64_t>(plan.interval);
    }
    attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    if (plan.kernel || plan.options.follows_frame_pointers)
        attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attributes.exclude_callchain_kernel = !plan.kernel;
    attributes.exclude_callchain_user = !plan.options.follows_frame_pointers;
    if (!attributes.inherit && attributes.type == PERF_TYPE_SOFTWARE)
        attributes.exclude_idle = true;
    attributes.sample_regs_user = decoders::kSampledRegisters;
    attributes.sample_stack_user = plan.stack_copy;
    // Wake-ups are most of the recorder's cost, so take samples in batches as large as are safe.
    uint64_t reserve = static_cast<uint64_t>(kSlackAtWakeUp / plan.interval + 4) * plan.stack_copy;
    uint64_t batch = static_cast<uint64_t>(kLongestBatch / plan.interval + 4) * plan.stack_copy;
    attributes.wakeup_watermark = static_cast<uint32_t>(
        std::clamp(std::min(batch, plan.ring_size - std::min(reserve, plan.ring_size)),
                   plan.ring_size / 8, plan.ring_size / 2));
    return attributes;
}

perf_event_attr sampleless_attributes(const Plan& plan) {
    perf_event_attr attributes = shared_attributes(plan);
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.wakeup_watermark = static_cast<uint32_t>(plan.ring_size / 4);
    return attributes;
}

perf_event_attr change_attributes(const Plan& plan) {
    perf_event_attr attributes = shared_attributes(plan);
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.mmap = attributes.mmap2 = attributes.task = true;
    attributes.comm = attributes.comm_exec = true;
    attributes.build_id = plan.build_ids;
    // Wake the recorder at once, so that it opens a mapped file before the file can be replaced.
    attributes.wakeup_watermark = 1;
    return attributes;
}

perf_event_attr wait_attributes(const Plan& plan) {
    // Keep the copy small, since a busy server switches context far more often than it is sampled.
    // A deeper stack is read from outside.
    constexpr uint32_t kWaitStackCopy = 16 * kKiB;
    perf_event_attr attributes = shared_attributes(plan);
    attributes.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    attributes.sample_period = 1;
    attributes.sample_type |=
        PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.exclude_callchain_user = true;
    if (plan.tracepoints) {
        // Its record has the id by which wake-ups name the thread.
        attributes.type = PERF_TYPE_TRACEPOINT;
        attributes.config = plan.tracepoints->switches;
        attributes.sample_type |= PERF_SAMPLE_RAW;
    }
    attributes.sample_regs_user = decoders::kSampledRegisters | kArgumentRegisters;
    attributes.sample_stack_user = std::min(plan.stack_copy, kWaitStackCopy);
    attributes.wakeup_watermark = static_cast<uint32_t>(plan.ring_size / 4);
    return attributes;
}

perf_event_attr wake_up_attributes(const Plan& plan) {
    perf_event_attr attributes = shared_attributes(plan, {.type = PERF_TYPE_TRACEPOINT});
    attributes.config = plan.tracepoints->wake_ups;
    attributes.sample_period = 1;
    // Both the waker's event and the woken thread's report it, so its id says nothing of either.
    attributes.sample_type &= ~uint64_t{PERF_SAMPLE_ID};
    attributes.sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER;
    attributes.sample_regs_user = kArgumentRegisters;
    attributes.wakeup_watermark = static_cast<uint32_t>(plan.size_of(RingKind::kWakeUps) / 4);
    return attributes;
}

perf_event_attr attributes_for(RingKind kind, const Plan& plan) {
    if (kind == RingKind::kWakeUps) return wake_up_attributes(plan);
    if (kind == RingKind::kWaits) return wait_attributes(plan);
    if (kind == RingKind::kChanges) return change_attributes(plan);
    perf_event_attr attributes =
        plan.options.takes_samples ? sample_attributes(plan) : sampleless_attributes(plan);
    attributes.context_switch =
        plan.options.records_switches() && !plan.options.leaves_switches_to_sampler();
    // Marker files may be mapped as data. Their mmap records go to this ring, where they do not
    // wake the recorder at once.
    attributes.mmap_data = true;
    return attributes;
}

perf_event_attr fitted_to_cpu(perf_event_attr attributes, RingKind kind, const PerfOptions& options,
                              int cpu) {
    if (kind != RingKind::kSamples || !options.event) return attributes;
    auto own = options.event->by_cpu.find(cpu);
    if (own == options.event->by_cpu.end()) return attributes;
    attributes.type = own->second.first;
    attributes.config = own->second.second;
    return attributes;
}

/// Measures nanoseconds per cycle over a short spin. 0 if there is no cycle counter, or if it opens
/// but never counts, as on some virtual machines.
double measure_cycle_time(perf::Kernel& kernel) {
    constexpr Nanoseconds kSpin = kMillisecond / 5;
    perf_event_attr attributes{};
    attributes.type = PERF_TYPE_HARDWARE;
    attributes.config = PERF_COUNT_HW_CPU_CYCLES;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.exclude_kernel = attributes.exclude_hv = true;
    auto counter = perf::Event::open(attributes, {}, kernel);
    if (!counter) return 0;
    for (Nanoseconds end = monotonic_now() + kSpin; monotonic_now() < end;) {
    }
    auto reading = counter->read();
    if (!reading || reading->raw_count == 0) return 0;
    return static_cast<double>(reading->time_running) / static_cast<double>(reading->raw_count);
}

uint32_t choose_stack_copy(const Plan& plan, uint32_t asked) {
    // A sample takes its full size in the ring, however shallow the stack.
    auto slack = static_cast<Nanoseconds>(plan.ring_size / kMaxStackCopy) * plan.interval;
    if (asked == 0)
        asked = slack >= kSlackForFullCopy && plan.ring_size >= kMiB ? kMaxStackCopy
                                                                     : kReducedStackCopy;
    return static_cast<uint32_t>(std::min<uint64_t>(asked, plan.ring_size / 4));
}

/// Drops a feature that may have caused the errno `code`. False if none is left to drop.
bool relax(Plan& plan, int code) {
    auto drop = [](bool& feature) { return std::exchange(feature, false); };
    if (code == EMFILE || code == ESRCH) return false;
    if (code == EACCES || code == EPERM) return drop(plan.kernel);
    return code == EINVAL && (drop(plan.lost_counts) || drop(plan.build_ids));
}

/// All CPUs must use the same event, so if one kind of core lacks the cycle counter, all use the
/// CPU clock.
Result<std::vector<perf::Event>> open_all(Plan& plan, std::span<const int> cpus,
                                          perf::Kernel& kernel) {
    auto open = [&](RingKind kind, int cpu) {
        const PerfOptions& options = plan.options;
        perf::Target target{options.scope == PerfScope::kSystem ? -1 : options.pid, cpu,
                            options.scope == PerfScope::kCgroup};
        return perf::Event::open(fitted_to_cpu(attributes_for(kind, plan), kind, options, cpu),
                                 target, kernel);
    };
    for (Result<perf::Event> probe = open(RingKind::kChanges, cpus[0]); !probe;
         probe = open(RingKind::kChanges, cpus[0])) {
        if (!relax(plan, probe.error().code)) return probe.error();
    }
    // Time in the kernel would add no cycles, and so look like a slower clock.
    if (!plan.kernel) plan.cycles = false;
    std::vector<perf::Event> opened;
    while (opened.size() < cpus.size() * plan.kinds()) {
        auto event = open(static_cast<RingKind>(opened.size() % plan.kinds()),
                          cpus[opened.size() / plan.kinds()]);
        if (event) {
            opened.push_back(*std::move(event));
            continue;
        }
        int code = event.error().code;
        if (code == EINVAL && plan.options.event && std::exchange(plan.sampled_counts, false)) {
            opened.clear();
            continue;
        }
        if (code != ESRCH && opened.size() % plan.kinds() >= raw(RingKind::kWaits) &&
            std::exchange(plan.tracepoints, std::nullopt)) {
            opened.clear();
            continue;
        }
        if (code == EMFILE || code == ESRCH || !std::exchange(plan.cycles, false))
            return event.error();
        opened.clear();
    }
    return opened;
}

Result<> map_rings(const Plan& plan, std::span<perf::Event> events, size_t page_size) {
    for (size_t ring = 0; ring < events.size(); ring++) {
        uint64_t size = plan.size_of(static_cast<RingKind>(ring % plan.kinds()));
        SONDE_TRY(events[ring].map_ring(std::max<uint64_t>(size, page_size)));
    }
    return {};
}

}  // namespace

journal::Method PerfEvents::method() const {
    if (!options.event) return {journal::EngineId::kPerf};
    const perf_event_attr& chosen = options.event->attributes;
    return {.engine = journal::EngineId::kPerf,
            .has_fixed_period = options.counts_events() && !chosen.freq,
            .samples_one_mode = options.event->is_clock && !options.event->counts_all_time()};
}

Result<> PerfEvents::add_target(int tid, perf::Kernel& kernel) {
    std::vector<perf::Event> opened;
    for (size_t ring = 0; ring < ring_count(); ring++) {
        int cpu = cpus[cpu_of(ring)];
        perf_event_attr own =
            fitted_to_cpu(attributes[raw(kind_of(ring))], kind_of(ring), options, cpu);
        SONDE_ASSIGN(perf::Event event, perf::Event::open(own, {tid, cpu}, kernel));
        SONDE_TRY(event.share_ring(targets.front()[ring]));
        opened.push_back(std::move(event));
    }
    targets.push_back(std::move(opened));
    return {};
}

void PerfEvents::enable(size_t target, RingKind kind) {
    // Enabling can fail only for a thread that has exited.
    for (size_t ring = raw(kind); ring < ring_count() && raw(kind) < attributes.size();
         ring += attributes.size())
        std::ignore = targets[target][ring].enable();
}

Nanoseconds choose_interval(double rate, perf::Kernel& kernel, Feedback& feedback) {
    auto allowed = perf::kernel_setting("perf_event_max_sample_rate", kernel);
    // The kernel counts samples per tick, and throttles on reaching its limit, so stay under it.
    double limit = allowed && *allowed > 0 ? 0.75 * static_cast<double>(*allowed) : kMaxRate;
    Nanoseconds asked = interval_of(rate);
    Nanoseconds interval = std::max<Nanoseconds>(asked, interval_of(std::min(limit, kMaxRate)));
    // Without high-resolution timers, the clock fires only on a tick.
    Nanoseconds tick = std::max<Nanoseconds>(timer_resolution(), 1);
    interval = (interval + tick - 1) / tick * tick;
    if (interval != asked) {
        feedback.note(format(
            "sampling at {:.0f} Hz, the nearest that {} allows", rate_of(interval),
            limit < std::min(rate, kMaxRate) ? "kernel.perf_event_max_sample_rate" : "the timer"));
    }
    return interval;
}

Nanoseconds clock_offset(perf::Kernel& kernel) {
    std::string line = kernel.setting("/proc/self/timens_offsets").value_or("");
    std::string_view rest = line;
    if (take_word(rest) != "monotonic") return 0;
    std::string_view seconds = take_word(rest);
    bool is_negative = seconds.starts_with('-');
    auto whole =
        static_cast<Nanoseconds>(parse_number(seconds.substr(is_negative ? 1 : 0)).value_or(0));
    return (is_negative ? -whole : whole) * kSecond +
           static_cast<Nanoseconds>(parse_number(take_word(rest)).value_or(0));
}

Result<PerfEvents> open_perf_events(const PerfOptions& options, perf::Kernel& kernel,
                                    Feedback& feedback) {
    SONDE_ASSIGN(std::vector<int> cpus, perf::online_cpus(kernel));
    // The length of a cycle varies, and is learnt by comparing cycles with the time that the
    // targets have run. A whole CPU also runs while it is idle, when it counts no cycles.
    bool may_use_cycles =
        options.takes_samples && !options.event && options.scope != PerfScope::kSystem;
    double cycle_time = may_use_cycles ? measure_cycle_time(kernel) : 0;
    Plan plan{.options = options,
              .interval = choose_interval(options.rate, kernel, feedback),
              .cycles = cycle_time > 0,
              .kernel = !options.event || !options.event->attributes.exclude_kernel};
    if (options.records_waits && options.takes_samples)
        plan.tracepoints = SchedulerTracepoints::find(kernel);
    if (options.counts_events()) {
        // The event's rate is unknown, so size the rings for bursts.
        constexpr Nanoseconds kBurstInterval = kMillisecond / 10;
        perf_event_attr& chosen = plan.options.event->attributes;
        if (chosen.freq)
            chosen.sample_freq =
                static_cast<uint64_t>(std::max<Nanoseconds>(kSecond / plan.interval, 1));
        plan.interval = std::min(plan.interval, kBurstInterval);
    }
    auto samples_per_ring =
        static_cast<uint64_t>(std::max<Nanoseconds>(kWantedSlack / plan.interval, 16));
    plan.ring_size = std::min({std::bit_ceil(samples_per_ring * kMaxStackCopy), 32 * kMiB,
                               std::max(std::bit_floor(kMaxRingsSize / cpus.size()), kMiB)});
    if (!options.takes_samples)
        plan.ring_size =
            std::min(plan.ring_size, options.records_switches() ? 2 * kMiB : kMaxChangesRingSize);

    // Locked memory is shared with the user's other processes, so only trying tells what fits.
    for (;; plan.ring_size /= 2) {
        plan.stack_copy = options.takes_samples ? choose_stack_copy(plan, options.stack_copy) : 0;
        SONDE_ASSIGN(std::vector<perf::Event> opened, open_all(plan, cpus, kernel));
        Result<> mapped = map_rings(plan, opened, kernel.page_size());
        if (!mapped && plan.ring_size <= kMinRingSize) return mapped.error();
        if (!mapped) continue;
        if (options.takes_samples &&
            plan.stack_copy < (options.stack_copy != 0 ? options.stack_copy : kReducedStackCopy)) {
            feedback.note(
                format("little locked memory is left, so samples copy only {} KiB of stack. "
                       "Raise ulimit -l for deeper stacks",
                       plan.stack_copy / kKiB));
        }
        PerfEvents events{plan.options,
                          cpus,
                          {},
                          {},
                          plan.interval,
                          plan.cycles ? cycle_time : 0,
                          plan.kernel,
                          plan.stack_copy,
                          clock_offset(kernel)};
        for (size_t kind = 0; kind < plan.kinds(); kind++)
            events.attributes.push_back(attributes_for(static_cast<RingKind>(kind), plan));
        events.targets.push_back(std::move(opened));
        return events;
    }
}

}  // namespace sonde::engines
