#include "engines/perf/events.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>

#include <ctime>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "engines/perf/registers.hpp"

namespace sonde::engines {
namespace {

/// A sample stops its thread for 10 us or more, so a faster timer would overrun and skip periods.
constexpr double kMaxRate = 25'000;
constexpr uint32_t kReducedStackCopy = 32 * kKiB;
constexpr uint64_t kMaxRingsSize = 128 * kMiB;
constexpr uint64_t kMinRingSize = 32 * kKiB;
constexpr uint64_t kMaxChangesRingSize = 512 * kKiB;
/// How long a sample ring should last while the recorder is kept from running.
constexpr Nanoseconds kWantedSlack = 100 * kMillisecond;
constexpr Nanoseconds kSlackAtWakeUp = 40 * kMillisecond;
constexpr Nanoseconds kSlackForFullCopy = 15 * kMillisecond;

struct Plan {
    Nanoseconds interval = 0;
    bool cycles = false;
    bool kernel = true;
    /// Linux 5.12 and 6.0 added these.
    bool build_ids = true;
    bool lost_counts = true;
    uint64_t ring_size = 0;
    uint32_t stack_copy = 0;

    uint64_t changes_ring_size() const {
        return std::clamp(ring_size / 8, kMinRingSize, kMaxChangesRingSize);
    }
};

perf_event_attr shared_attributes(const Plan& plan) {
    perf_event_attr attributes{};
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attributes.read_format =
        PERF_FORMAT_TOTAL_TIME_RUNNING | (plan.lost_counts ? PERF_FORMAT_LOST : 0);
    attributes.disabled = attributes.enable_on_exec = attributes.inherit = true;
    attributes.sample_id_all = attributes.watermark = attributes.use_clockid = true;
    attributes.clockid = CLOCK_MONOTONIC;
    attributes.exclude_kernel = !plan.kernel;
    attributes.exclude_hv = true;
    return attributes;
}

perf_event_attr sample_attributes(const Plan& plan) {
    perf_event_attr attributes = shared_attributes(plan);
    attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    if (plan.cycles) {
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
    if (plan.kernel) attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attributes.exclude_callchain_user = true;
    attributes.sample_regs_user = kSampledRegisters;
    attributes.sample_stack_user = plan.stack_copy;
    // Wake-ups are most of the recorder's cost, so take samples in batches as large as are safe.
    uint64_t reserve = static_cast<uint64_t>(kSlackAtWakeUp / plan.interval + 4) * plan.stack_copy;
    attributes.wakeup_watermark =
        static_cast<uint32_t>(std::clamp(plan.ring_size - std::min(reserve, plan.ring_size),
                                         plan.ring_size / 8, plan.ring_size / 2));
    return attributes;
}

perf_event_attr change_attributes(const Plan& plan) {
    perf_event_attr attributes = shared_attributes(plan);
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.mmap = attributes.mmap2 = attributes.task = true;
    attributes.comm = attributes.comm_exec = true;
    attributes.build_id = plan.build_ids;
    // At once, so that a file is opened before it can be replaced.
    attributes.wakeup_watermark = 1;
    return attributes;
}

/// Counts cycles over a short spin. 0 if there is no counter, or one that opens and never counts,
/// as on some virtual machines.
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
    if (!reading || reading->count == 0) return 0;
    return static_cast<double>(reading->time_running) / static_cast<double>(reading->count);
}

uint32_t choose_stack_copy(const Plan& plan, uint32_t asked) {
    // A sample takes its full size in the ring, however shallow the stack.
    auto slack = static_cast<Nanoseconds>(plan.ring_size / kMaxStackCopy) * plan.interval;
    if (asked == 0)
        asked = slack >= kSlackForFullCopy && plan.ring_size >= kMiB ? kMaxStackCopy
                                                                     : kReducedStackCopy;
    return static_cast<uint32_t>(std::min<uint64_t>(asked, plan.ring_size / 4));
}

/// Gives up the feature that `code` may be refusing. False if none is left to give up.
bool relax(Plan& plan, int code, bool for_samples) {
    auto drop = [](bool& feature) { return std::exchange(feature, false); };
    if (code == EMFILE || code == ESRCH) return false;
    if (code == EACCES || code == EPERM) return drop(plan.kernel);
    if (for_samples) return drop(plan.cycles);
    return code == EINVAL && (drop(plan.lost_counts) || drop(plan.build_ids));
}

Result<perf::Event> open_relaxing(Plan& plan, bool for_samples, perf::Target target,
                                  perf::Kernel& kernel) {
    while (true) {
        auto event = perf::Event::open(
            for_samples ? sample_attributes(plan) : change_attributes(plan), target, kernel);
        if (event || !relax(plan, event.error().code, for_samples)) return event;
    }
}

Result<std::vector<CpuEvents>> open_all(Plan& plan, int pid, std::span<const int> cpus,
                                        perf::Kernel& kernel) {
    std::vector<CpuEvents> opened;
    for (int cpu : cpus) {
        bool had_cycles = plan.cycles;
        SONDE_ASSIGN(perf::Event changes, open_relaxing(plan, false, {pid, cpu}, kernel));
        SONDE_ASSIGN(perf::Event samples, open_relaxing(plan, true, {pid, cpu}, kernel));
        opened.push_back({cpu, std::move(samples), std::move(changes)});
        if (had_cycles != plan.cycles) {
            // One kind of core may lack the counter, and all must sample alike.
            opened.clear();
            return open_all(plan, pid, cpus, kernel);
        }
    }
    return opened;
}

Result<> map_rings(const Plan& plan, std::span<CpuEvents> cpus, size_t page_size) {
    for (CpuEvents& events : cpus) {
        SONDE_TRY(events.samples.map_ring(std::max<uint64_t>(plan.ring_size, page_size)));
        SONDE_TRY(events.changes.map_ring(std::max<uint64_t>(plan.changes_ring_size(), page_size)));
    }
    return {};
}

}  // namespace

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
    double cycle_time = measure_cycle_time(kernel);
    Plan plan{.interval = choose_interval(options.rate, kernel, feedback),
              .cycles = cycle_time > 0};
    auto samples_per_ring =
        static_cast<uint64_t>(std::max<Nanoseconds>(kWantedSlack / plan.interval, 16));
    plan.ring_size = std::min({std::bit_ceil(samples_per_ring * kMaxStackCopy), 32 * kMiB,
                               std::max(std::bit_floor(kMaxRingsSize / cpus.size()), kMiB)});

    // Locked memory is shared with the user's other processes, so only trying tells what fits.
    for (;; plan.ring_size /= 2) {
        plan.stack_copy = choose_stack_copy(plan, options.stack_copy);
        SONDE_ASSIGN(std::vector<CpuEvents> opened, open_all(plan, options.pid, cpus, kernel));
        Result<> mapped = map_rings(plan, opened, kernel.page_size());
        if (!mapped && plan.ring_size <= kMinRingSize) return mapped.error();
        if (!mapped) continue;
        if (plan.stack_copy < (options.stack_copy != 0 ? options.stack_copy : kReducedStackCopy)) {
            feedback.note(
                format("little locked memory is left, so samples copy only {} KiB of stack. "
                       "Raise ulimit -l for deeper stacks",
                       plan.stack_copy / kKiB));
        }
        return PerfEvents{std::move(opened), plan.interval,   plan.cycles ? cycle_time : 0,
                          plan.kernel,       plan.stack_copy, clock_offset(kernel)};
    }
}

}  // namespace sonde::engines
