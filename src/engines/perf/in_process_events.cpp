#include "engines/perf/in_process_events.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <ctime>
#include <set>

#include "decoders/perf/registers.hpp"
#include "engines/engine.hpp"
#include "engines/perf/events.hpp"
#include "in_process/state/process.hpp"
#include "tracking/system.hpp"

namespace sonde::engines {
namespace {

constexpr uint64_t kSmallestRing = 32 * kKiB;
constexpr uint64_t kLargestRing = 2 * kMiB;
constexpr uint32_t kGoodStackCopy = 32 * kKiB;
constexpr Nanoseconds kGoodReadEvery = 10 * kMillisecond;

struct RingPlan {
    uint64_t size = 0;
    uint32_t stack_copy = 0;
    Nanoseconds read_every = 0;

    /// The rings are read before they can be two thirds full. At high rates that margin is too
    /// short for a late worker, so the limit there is one third.
    static RingPlan of(uint64_t size, Nanoseconds period) {
        auto copy = static_cast<uint32_t>(
            size >= kMiB ? kMaxStackCopy : std::min<uint64_t>(kGoodStackCopy, size / 4));
        auto lasts = static_cast<Nanoseconds>(size * 2 / 3 / copy) * period;
        if (lasts >= 2 * kGoodReadEvery && lasts < 4 * kGoodReadEvery) lasts = lasts / 2;
        return {size, copy,
                std::max(kPollEvery / ((kPollEvery + lasts - 1) / lasts), kMillisecond)};
    }
    bool is_good() const {
        return stack_copy >= kGoodStackCopy && size >= 8 * kGoodStackCopy &&
               read_every >= kGoodReadEvery;
    }
};

uint64_t wanted_ring_size(size_t cpus, Nanoseconds period) {
    uint64_t wanted = std::bit_ceil(static_cast<uint64_t>(kPollEvery / period + 1) * kMaxStackCopy);
    return std::min(std::clamp(wanted, kMiB, kLargestRing),
                    std::bit_floor(kMaxInProcessRings / cpus));
}

Result<> check_descriptors(size_t threads, size_t cpus) {
    size_t budget = std::min(kMaxInProcessDescriptors, tracking::descriptor_limit() / 2);
    if ((threads + 1) * cpus <= budget) return {};
    return fail("{} on {} would need {} descriptors for perf_event, and the budget is {}",
                counted(threads, "thread"), counted(cpus, "CPU"), (threads + 1) * cpus, budget);
}

Result<RingPlan> plan_rings(uint64_t size, size_t cpus, const InProcessPerfOptions& options) {
    if (size >= kSmallestRing) {
        RingPlan plan = RingPlan::of(size, options.period);
        if (!options.has_fallback || plan.is_good()) return plan;
    }
    return fail("perf_event's rings for {} at {:.5g} Hz would need more locked memory than {}",
                counted(cpus, "CPU"), rate_of(options.period), size_text(size * cpus));
}

perf_event_attr source_attributes(const InProcessPerfOptions& options, uint32_t stack_copy) {
    perf_event_attr attributes{};
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.sample_period = static_cast<uint64_t>(options.period);
    attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                             PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    if (options.follows_frame_pointers) attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attributes.exclude_callchain_kernel = true;
    attributes.sample_regs_user = decoders::kSampledRegisters;
    attributes.sample_stack_user = stack_copy;
    attributes.disabled = attributes.exclude_hv = true;
    attributes.exclude_kernel = !options.samples_kernel;
    // Linux 5.13 added these two. Without them, child processes would write into our rings.
    attributes.inherit = attributes.inherit_thread = attributes.remove_on_exec = true;
    attributes.mmap = attributes.mmap2 = attributes.build_id = attributes.task = attributes.comm =
        true;
    attributes.sample_id_all = attributes.use_clockid = true;
    attributes.clockid = CLOCK_MONOTONIC;
    return attributes;
}

Result<> open_rings(InProcessEvents& events, const InProcessPerfOptions& options, RingPlan plan,
                    perf::Kernel& kernel) {
    perf_event_attr attributes = source_attributes(options, plan.stack_copy);
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.inherit = attributes.inherit_thread = false;
    // Nobody sleeps on the rings, so the kernel need hardly ever wake anyone.
    attributes.watermark = true;
    attributes.wakeup_watermark = static_cast<uint32_t>(plan.size);
    events.rings.clear();
    for (int cpu : events.cpus) {
        SONDE_ASSIGN(perf::Event ring, perf::Event::open(attributes, {0, cpu}, kernel));
        SONDE_TRY(ring.map_ring(std::max<uint64_t>(plan.size, kernel.page_size())));
        events.rings.push_back(std::move(ring));
    }
    events.stack_copy = plan.stack_copy;
    events.read_every = plan.read_every;
    return {};
}

Result<> attach_threads(InProcessEvents& events, const InProcessPerfOptions& options,
                        perf::Kernel& kernel) {
    // A thread that has no events yet can start a thread that inherits none, so list the threads
    // again. Only a chain of new threads that each start the next can outrun all the listings.
    constexpr int kMaxListings = 4;
    perf_event_attr attributes = source_attributes(options, events.stack_copy);
    std::set<uint32_t> attached;
    for (int listing = 0, found = 1; listing < kMaxListings && found != 0; listing++) {
        found = 0;
        for (uint32_t tid : in_process::host_threads()) {
            if (!attached.insert(tid).second) continue;
            found++;
            SONDE_TRY(check_descriptors(attached.size(), events.cpus.size()));
            for (size_t i = 0; i < events.cpus.size(); i++) {
                auto source =
                    perf::Event::open(attributes, {static_cast<int>(tid), events.cpus[i]}, kernel);
                if (!source && source.error().code == ESRCH) break;
                if (!source) return source.error();
                SONDE_TRY(source->share_ring(events.rings[i]));
                events.sources.push_back(*std::move(source));
            }
        }
    }
    return {};
}

}  // namespace

Result<bool> probe_in_process_perf(perf::Kernel& kernel) {
    Error refusal;
    for (bool samples_kernel : {true, false}) {
        // Ask for an event that does not exist. The kernel checks flags and permissions first, so
        // ENOENT means that those checks passed.
        perf_event_attr attributes = source_attributes({kSecond, samples_kernel}, 0);
        attributes.config = UINT32_MAX;
        auto event = perf::Event::open(attributes, {}, kernel);
        if (event || event.error().code == ENOENT) return samples_kernel;
        refusal = event.error();
    }
    if (refusal.code == EINVAL) return fail("sampling oneself with perf_event needs Linux 5.13");
    return refusal;
}

Result<> check_in_process_budget(const InProcessPerfOptions& options, perf::Kernel& kernel) {
    SONDE_ASSIGN(std::vector<int> cpus, perf::online_cpus(kernel));
    SONDE_TRY(check_descriptors(in_process::host_threads().size(), cpus.size()));
    SONDE_TRY(plan_rings(wanted_ring_size(cpus.size(), options.period), cpus.size(), options));
    return {};
}

Result<InProcessEvents> open_in_process_events(const InProcessPerfOptions& options,
                                               perf::Kernel& kernel) {
    SONDE_TRY(check_in_process_budget(options, kernel));
    InProcessEvents events;
    SONDE_ASSIGN(events.cpus, perf::online_cpus(kernel));
    size_t cpus = events.cpus.size();
    // Locked memory is shared with the user's other processes, so only trying tells what fits.
    Result<> opened;
    for (uint64_t size = wanted_ring_size(cpus, options.period); events.stack_copy == 0;
         size /= 2) {
        auto plan = plan_rings(size, cpus, options);
        if (!plan) return opened ? plan.error() : opened.error();
        opened = open_rings(events, options, *plan, kernel);
        if (!opened && opened.error().code != EPERM) return opened.error();
    }
    SONDE_TRY(attach_threads(events, options, kernel));
    for (perf::Event& source : events.sources) SONDE_TRY(source.enable());
    return events;
}

}  // namespace sonde::engines
