#include "engines/heap/sampler.hpp"

#include "base/clock.hpp"
#include "engines/heap/stack_taking.hpp"
#include "trace/poisson.hpp"

namespace sonde::engines::heap {
namespace {

using local::mine;
using local::Undisturbed;

constexpr uint64_t kIdleCountdown = 4 * kKiB;

constinit std::atomic<uint64_t> interval = 0;
constinit std::atomic<bool> mappings_count = false;
/// Changes with the plan.
constinit std::atomic<uint32_t> generation = 1;
/// A child that no fork handler ran in has no worker to serve it.
constinit std::atomic<uint32_t> owner = 0;

/// The plan that `meter.countdown` was drawn for.
SONDE_THREAD_LOCAL uint32_t known_generation = 0;
SONDE_THREAD_LOCAL trace::Random random;

/// A worker that is stuck is waited for once, and not again until it has answered.
constinit std::atomic<uint32_t> unanswered_ticket = 0;

/// Has the worker act until `is_done`. False if the plan ends or patience runs out first.
template <class Done>
bool with_help(Done is_done) noexcept {
    constexpr Nanoseconds kLookEvery = 10 * kMillisecond;
    for (Nanoseconds deadline = 0; !is_done();) {
        Nanoseconds now = monotonic_now();
        uint32_t stuck_at = unanswered_ticket;
        if (interval == 0 || (stuck_at != 0 && !exchange.requests.is_answered(stuck_at)))
            return false;
        uint32_t ticket = exchange.requests.ask();
        if (deadline == 0) deadline = now + exchange.patience.longest;
        if (exchange.requests.await(ticket, now + kLookEvery)) {
            deadline = 0;
            unanswered_ticket = 0;
        } else if (now >= deadline) {
            unanswered_ticket = ticket;
        }
    }
    return true;
}

[[gnu::noinline]] void take_sample(Kind kind, const void* block, size_t size,
                                   const void* caller) noexcept {
    if (owner != local::own_pid()) return;
    Undisturbed undisturbed;
    Sample sample{.start = reinterpret_cast<Address>(block),
                  .caller = reinterpret_cast<Address>(caller),
                  .header = {.size = size,
                             .tid = local::own_tid(),
                             .kind = kind,
                             .name = local::ThreadName::current()}};
    // A forked child does not wait for its worker to start. Without a map the sample still counts.
    with_help(can_take_stacks);
    std::optional<size_t> place;
    if (!with_help(
            [&] { return (place = exchange.leases.take(exchange.place_count)).has_value(); }))
        return exchange.samples.count_dropped();
    bool was_filling = exchange.samples.is_filling();
    take_stack(sample, exchange.workspaces[*place]);
    exchange.leases.give_back(*place);
    if (!was_filling && exchange.samples.is_filling()) local::doorbell.ring();
}

}  // namespace

SONDE_THREAD_LOCAL Meter meter;

void post_sample(Sample& sample, live::Workspace& space) noexcept {
    live::Walked& stack = sample.header.stack;
    std::span<Address> frames = std::span(space.frames).first(stack.frame_count);
    frames = {std::ranges::find(frames, sample.caller - 1), frames.end()};
    stack.frame_count = static_cast<uint32_t>(frames.size());
    std::string_view labels = live::own_labels(space);
    auto outcome = Registry::Outcome::kRingFull;
    with_help([&] {
        outcome = registry.add(sample.start, sample.header, local::bytes_of(frames), labels);
        return outcome != Registry::Outcome::kRingFull;
    });
    if (outcome != Registry::Outcome::kAdded) exchange.samples.count_dropped();
}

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
        mine(random) = trace::Random(local::random_number());
        mine(meter).countdown = trace::draw_gap(mean, mine(random));
        if (count_quickly(size)) return;
    }
    // Gaps are memoryless, so the next may start where this block ends.
    mine(meter).countdown = trace::draw_gap(mean, mine(random));
    if (mine(local::ignoring) == 0) take_sample(kind, block, size, caller);
}

void release(Kind kind, const void* block, uint64_t newest) noexcept {
    auto start = reinterpret_cast<Address>(block);
    if (start == 0 || !live_blocks[raw(kind)].seems_to_hold(start)) return;
    Undisturbed undisturbed;
    registry.release(kind, start, newest);
}

bool release_range(Kind kind, const void* start, size_t size, uint64_t newest) noexcept {
    if (live_blocks[raw(kind)].size() == 0) return false;
    Undisturbed undisturbed;
    return registry.release_range(kind, {reinterpret_cast<Address>(start), size}, newest);
}

void record_mapping(const void* start, size_t size, const void* caller) noexcept {
    if (interval != 0 && mine(local::ignoring) == 0)
        take_sample(Kind::kMapping, start, size, caller);
}

void set_plan(Plan plan) noexcept {
    owner = local::own_pid();
    mappings_count = plan.counts_mappings;
    interval = plan.interval;
    generation++;
    mine(meter).countdown = 0;
}

bool counts_mappings() noexcept { return mappings_count.load(std::memory_order_relaxed); }

void reset_sampler_after_fork() noexcept {
    registry.reset_after_fork();
    unanswered_ticket = 0;
    // Parent and child would otherwise sample the same blocks.
    set_plan({interval, mappings_count});
}

}  // namespace sonde::engines::heap
