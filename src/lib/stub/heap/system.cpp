// What the heap sampler asks of in_process/state/process.hpp, done so that it works in any sandbox.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>

#include "base/poisson.hpp"
#include "heap/outlet.hpp"
#include "in_process/state/threads.hpp"
#include "lib/stub/libc.hpp"

namespace sonde {

Nanoseconds monotonic_now() { return sonde::stub::now(); }

namespace {

using in_process::system_call;

/// For a process that may not map memory. Only what is used becomes resident.
alignas(64) constinit std::array<uint8_t, kMiB> reserve{};
constinit std::atomic<size_t> reserve_used = 0;
SONDE_THREAD_LOCAL bool is_in_sampler = false;

bool is_in_reserve(const void* start) noexcept {
    return reinterpret_cast<Address>(start) - reinterpret_cast<Address>(reserve.data()) <
           reserve.size();
}

enum LockState : uint32_t { kUnlocked, kLocked, kContended };

std::atomic<uint32_t>& lock_word(void* state) noexcept {
    return *static_cast<std::atomic<uint32_t>*>(state);
}

}  // namespace

bool heap::outlet::may_enter() noexcept { return !is_in_sampler; }

namespace in_process {

SONDE_THREAD_LOCAL uint32_t ignoring = 0;

void* map_zeros(size_t size) noexcept {
    if (void* start = map_anonymous(size)) return start;
    size_t offset = reserve_used.fetch_add(size);
    return offset + size <= reserve.size() ? &reserve[offset] : nullptr;
}

void unmap(void* start, size_t size) noexcept {
    if (!is_in_reserve(start)) system_call(SYS_munmap, start, size);
}

void clear_pages(void* start, size_t size) noexcept {
    if (is_in_reserve(start) || system_call(SYS_madvise, start, size, MADV_DONTNEED) != 0)
        std::memset(start, 0, size);
}

uint64_t random_number() noexcept {
    return poisson::Random(static_cast<uint64_t>(sonde::stub::now()) ^
                           uint64_t{sonde::stub::own_tid()} << 32)
        .next();
}

HostStateGuard::HostStateGuard() noexcept {
    uint64_t all = UINT64_MAX;
    error_ =
        static_cast<int>(system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &state_, sizeof all));
    is_in_sampler = true;
}

HostStateGuard::~HostStateGuard() {
    is_in_sampler = false;
    if (error_ == 0) system_call(SYS_rt_sigprocmask, SIG_SETMASK, &state_, nullptr, sizeof state_);
}

bool Mutex::try_lock() noexcept {
    uint32_t expected = kUnlocked;
    return lock_word(&state_).compare_exchange_strong(expected, kLocked);
}

void Mutex::lock() noexcept {
    if (try_lock()) return;
    auto& state = lock_word(&state_);
    // Wait with a timeout, since a seccomp filter may by now forbid the holder's futex wake.
    while (state.exchange(kContended) != kUnlocked)
        sonde::stub::futex_wait(state, kContended, kMillisecond);
}

void Mutex::unlock() noexcept {
    auto& state = lock_word(&state_);
    if (state.exchange(kUnlocked) == kContended) sonde::stub::futex_wake(state);
}

}  // namespace in_process
}  // namespace sonde
