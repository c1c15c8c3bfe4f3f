// Signal-safe: no lock or allocation.
#include "in_process/walking/exchange.hpp"

#include "os/clock.hpp"

namespace sonde::in_process {

bool Exchange::prepare() noexcept {
    if (workspaces == nullptr) {
        // More than there are CPUs, since a thread can be preempted.
        workspace_count = std::clamp<size_t>(2 * cpu_count(), 16, LeasePool::kMaxPlaces);
        workspaces = static_cast<Workspace*>(map_zeros(workspace_count * sizeof(Workspace)));
    }
    return workspaces != nullptr && samples.prepare();
}

void Exchange::reset_after_fork() noexcept {
    map = nullptr;
    leases.reset_after_fork([&](size_t place) { workspaces[place].is_ready = false; });
    samples.reset();
    waits_paid_until = holds_paid_until = 0;
    wants_holds = false;
}

bool Exchange::wait_within(int64_t share, std::atomic<Nanoseconds>& paid_until,
                           Nanoseconds deadline) noexcept {
    Nanoseconds start = monotonic_now();
    if (start >= deadline || paid_until - start > share * wait_limits.allowance) return false;
    if (is_real_time()) {
        doorbell.ring();
        return false;
    }
    bool answered = requests.await(requests.ask(), deadline);
    Nanoseconds end = monotonic_now();
    paid_until = std::max(paid_until.load(), end) + share * (end - start);
    return answered;
}

void Exchange::begin_hold(Workspace& space, const unwind::Registers& registers,
                          Walked& walked) noexcept {
    if (!wants_holds) return;
    space.held_registers = registers;
    space.hold = walked.hold = last_hold.fetch_add(2) | 1;
    walked.place = static_cast<uint32_t>(&space - workspaces);
}

void Exchange::end_hold(Workspace& space) noexcept {
    // Every sample of an interpreter holds its thread, so those waits get more of the time.
    constexpr int64_t kLargestShare = 20;
    if (space.hold == 0) return;
    Nanoseconds deadline = monotonic_now() + wait_limits.longest;
    while (space.hold != 0 && map != nullptr &&
           wait_within(std::min(wait_limits.share, kLargestShare), holds_paid_until, deadline)) {
    }
    space.hold = 0;
}

}  // namespace sonde::in_process
