#include "in_process/state/process.hpp"

#include <algorithm>

#include "base/poisson.hpp"
#include "os/clock.hpp"

namespace sonde::in_process {

constinit Bell doorbell;
constinit std::array<std::atomic<uint32_t>, 4> library_threads{};

bool is_library_thread(uint32_t tid) noexcept {
    return std::ranges::any_of(library_threads, [&](const auto& own) { return own == tid; });
}

uint64_t random_number() noexcept {
    static constinit std::atomic<uint64_t> calls = 0;
    return poisson::Random(static_cast<uint64_t>(monotonic_now()) +
                           calls.fetch_add(0x9e3779b97f4a7c15, std::memory_order_relaxed))
        .next();
}

uint32_t Bell::ring() noexcept {
    uint32_t value = value_.fetch_add(1) + 1;
    wake_all();
    return value;
}

void Bell::set(uint32_t value) noexcept {
    value_.store(value);
    wake_all();
}

bool Requests::await(uint32_t ticket, Nanoseconds deadline) const noexcept {
    doorbell.ring();
    while (true) {
        uint32_t seen = answered_.value();
        if (is_answered(ticket)) return true;
        if (monotonic_now() >= deadline) return false;
        answered_.wait(seen, deadline);
    }
}

}  // namespace sonde::in_process
