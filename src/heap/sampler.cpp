#include "heap/sampler.hpp"

#include "base/poisson.hpp"
#include "heap/outlet.hpp"

namespace sonde::heap {
namespace {

using in_process::HostStateGuard;
using in_process::mine;

constexpr uint64_t kIdleCountdown = 4 * kKiB;

constinit std::atomic<uint64_t> interval = 0;
constinit std::atomic<bool> mappings_count = false;
/// Changes with the plan.
constinit std::atomic<uint32_t> generation = 1;

/// The plan that `meter.countdown` was drawn for.
SONDE_THREAD_LOCAL uint32_t known_generation = 0;
SONDE_THREAD_LOCAL poisson::Random random;

void take_sample(Kind kind, const void* block, size_t size, const void* caller) noexcept {
    if (mine(in_process::ignoring) == 0 && outlet::may_enter())
        outlet::take_sample(kind, reinterpret_cast<Address>(block), size,
                            reinterpret_cast<Address>(caller));
}

}  // namespace

SONDE_THREAD_LOCAL Meter meter;

void count_slowly(Kind kind, const void* block, size_t size, const void* caller) noexcept {
    mine(meter).slow_calls++;
    uint32_t present = generation;
    uint64_t mean = interval;
    if (mean == 0) {
        mine(meter).countdown = kIdleCountdown;
        mine(known_generation) = 0;
        return;
    }
    if (std::exchange(mine(known_generation), present) != present) {
        mine(random) = poisson::Random(in_process::random_number());
        mine(meter).countdown = poisson::draw_gap(mean, mine(random));
        if (count_quickly(size)) return;
    }
    // The distance between samples is exponential, and so memoryless: the next may start where this
    // block ends.
    mine(meter).countdown = poisson::draw_gap(mean, mine(random));
    take_sample(kind, block, size, caller);
}

void release(Kind kind, const void* block, uint64_t newest) noexcept {
    auto start = reinterpret_cast<Address>(block);
    if (start == 0 || !live_blocks[raw(kind)].seems_to_hold(start) || !outlet::may_enter()) return;
    HostStateGuard host_state;
    registry.release(kind, start, newest);
}

bool release_range(Kind kind, const void* start, size_t size, uint64_t newest) noexcept {
    if (live_blocks[raw(kind)].size() == 0 || !outlet::may_enter()) return false;
    HostStateGuard host_state;
    return registry.release_range(kind, {reinterpret_cast<Address>(start), size}, newest);
}

void record_mapping(const void* start, size_t size, const void* caller) noexcept {
    if (interval != 0) take_sample(Kind::kMapping, start, size, caller);
}

void set_plan(Plan plan) noexcept {
    mappings_count = plan.counts_mappings;
    interval = plan.interval;
    generation++;
    mine(meter).countdown = 0;
}

bool is_sampling() noexcept { return interval != 0; }
bool counts_mappings() noexcept { return mappings_count.load(std::memory_order_relaxed); }

void reset_sampler_after_fork() noexcept {
    registry.reset_after_fork();
    // Parent and child would otherwise sample the same blocks.
    set_plan({interval, mappings_count});
}

}  // namespace sonde::heap
