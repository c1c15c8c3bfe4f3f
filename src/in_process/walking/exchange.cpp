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
    waits_paid_until = 0;
}

bool Exchange::wait_for_worker(Nanoseconds deadline) noexcept {
    Nanoseconds start = monotonic_now();
    Nanoseconds paid_until = std::max(waits_paid_until.load(), start);
    if (start >= deadline || paid_until - start > wait_limits.share * wait_limits.allowance)
        return false;
    if (is_real_time()) {
        doorbell.ring();
        return false;
    }
    bool answered = requests.await(requests.ask(), deadline);
    Nanoseconds end = monotonic_now();
    waits_paid_until = std::max(waits_paid_until.load(), end) + wait_limits.share * (end - start);
    return answered;
}

}  // namespace sonde::in_process
