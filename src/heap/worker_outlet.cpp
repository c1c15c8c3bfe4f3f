#include "heap/worker_outlet.hpp"

#include "heap/outlet.hpp"
#include "heap/sampler.hpp"
#include "heap/stack_taking.hpp"

namespace sonde::heap {
namespace {

/// The worker is woken early when this many changes are queued.
constexpr size_t kManyChanges = 4096;

/// The process that the worker belongs to. A child that was forked without fork handlers has no
/// worker.
constinit std::atomic<uint32_t> owner = 0;

/// The request that timed out, or 0. Threads do not wait for a stuck worker again until it has
/// answered.
constinit std::atomic<uint32_t> unanswered_ticket = 0;

/// Wakes the worker and waits for it until `is_done`. False if sampling stops or the wait times out
/// first.
template <class Done>
bool await_worker_until(Done is_done) noexcept {
    constexpr Nanoseconds kPollInterval = 10 * kMillisecond;
    for (Nanoseconds deadline = 0; !is_done();) {
        Nanoseconds now = monotonic_now();
        uint32_t stuck_at = unanswered_ticket;
        if (!is_sampling() || (stuck_at != 0 && !exchange.requests.is_answered(stuck_at)))
            return false;
        uint32_t ticket = exchange.requests.ask();
        if (deadline == 0) deadline = now + exchange.wait_limits.longest;
        if (exchange.requests.await(ticket, now + kPollInterval)) {
            deadline = 0;
            unanswered_ticket = 0;
        } else if (now >= deadline) {
            unanswered_ticket = ticket;
        }
    }
    return true;
}

void post_without_stack(const Sample& sample) noexcept {
    const SampleHeader& header = sample.header;
    if (!registry.add_without_stack(header.kind, sample.start, header.size, header.tid))
        exchange.samples.count_dropped();
}

}  // namespace

// The limits are long, since the waiting thread is not inside the allocator, and the worker needs
// no other lock of the host's. The worker is slow only while it reads a large library or waits for
// the disk.
constinit in_process::Exchange exchange{
    {.longest = 250 * kMillisecond, .share = 10, .allowance = 2 * kSecond}};

void post_sample(Sample& sample, in_process::Workspace& space) noexcept {
    SampleHeader& header = sample.header;
    std::span<Address> frames = std::span(space.frames).first(header.stack.frame_count);
    frames = {std::ranges::find(frames, sample.caller - 1), frames.end()};
    header.stack.frame_count = static_cast<uint32_t>(frames.size());
    std::string_view labels = in_process::own_labels(space);
    auto post = [&](uint64_t id, Nanoseconds time) {
        if (!exchange.samples.has_space(sizeof header + frames.size_bytes() + labels.size()))
            return false;
        header.id = id;
        header.time = time;
        exchange.samples.push({in_process::bytes_of(std::span(&header, 1)),
                               in_process::bytes_of(frames), as_bytes(labels)});
        return true;
    };
    auto outcome = Registry::Outcome::kNotPosted;
    await_worker_until([&] {
        outcome = registry.add(header.kind, sample.start, header.size, post);
        return outcome != Registry::Outcome::kNotPosted;
    });
    if (outcome != Registry::Outcome::kAdded) post_without_stack(sample);
}

void outlet::take_sample(Kind kind, Address start, size_t size, Address caller) noexcept {
    if (owner != in_process::own_pid()) return;
    in_process::HostStateGuard host_state;
    Sample sample{.start = start,
                  .caller = caller,
                  .header = {.size = size,
                             .tid = in_process::own_tid(),
                             .kind = kind,
                             .name = in_process::ThreadName::current()}};
    // A forked child does not wait for its worker to start. Without a map the sample still counts.
    await_worker_until(can_take_stacks);
    std::optional<size_t> place;
    if (!await_worker_until(
            [&] { return (place = exchange.leases.take(exchange.workspace_count)).has_value(); }))
        return post_without_stack(sample);
    bool was_filling = exchange.samples.is_filling();
    take_stack(sample, exchange.workspaces[*place]);
    exchange.leases.give_back(*place);
    if (!was_filling && exchange.samples.is_filling()) in_process::doorbell.ring();
}

size_t outlet::offer(std::span<const Change> changes) noexcept {
    if (changes.size() == kManyChanges) in_process::doorbell.ring();
    return 0;
}

bool outlet::may_enter() noexcept { return true; }

uint64_t take_changes(std::vector<Change>& into) {
    std::optional<uint64_t> end;
    for (size_t wanted = 0; !end;) {
        // Resize the vector outside the registry's lock, since `free` may take that lock.
        into = std::vector<Change>();
        into.reserve(wanted);
        registry.take_changes([&](std::span<const Change> changes) {
            wanted = 2 * changes.size();
            if (changes.size() > into.capacity()) return size_t{0};
            into.insert(into.end(), changes.begin(), changes.end());
            end = exchange.samples.end();
            return changes.size();
        });
    }
    return *end;
}

void forget_samples() noexcept {
    owner = in_process::own_pid();
    registry.clear();
    registry.take_changes([](std::span<const Change> changes) {
        exchange.samples.reset();
        return changes.size();
    });
}

void reset_outlet_after_fork() noexcept {
    forget_samples();
    exchange.reset_after_fork();
    unanswered_ticket = 0;
}

}  // namespace sonde::heap
