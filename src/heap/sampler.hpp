#pragma once

#include "heap/registry.hpp"
#include "in_process/state/threads.hpp"

#if defined(_MSC_VER)
#include <intrin.h>
#define SONDE_CALLER _ReturnAddress()
#else
#define SONDE_CALLER __builtin_return_address(0)
#endif

/// What the host's threads run when they allocate and free. None of it changes errno, allocates or
/// throws. For all but sampled blocks, it takes no lock and writes nothing shared.
namespace sonde::heap {

struct Meter {
    /// The bytes up to this thread's next sample. At 0, the next block takes the slow way.
    uint64_t countdown = 0;
    uint64_t slow_calls = 0;

    bool operator==(const Meter&) const = default;
};
/// It changes with each block that is counted, so a function that finds it changed by the
/// allocator knows that its block has been counted within.
extern SONDE_THREAD_LOCAL Meter meter;

/// Counts a block, unless it may be due for a sample.
[[gnu::always_inline]] inline bool count_quickly(size_t size) noexcept {
    uint64_t& countdown = in_process::mine(meter).countdown;
    if (size >= countdown) [[unlikely]]
        return false;
    countdown -= size;
    return true;
}

void count_slowly(Kind kind, const void* block, size_t size, const void* caller) noexcept;

/// For a block that has just been allocated. Its stack begins at the return address `caller`.
[[gnu::always_inline]] inline void count(Kind kind, const void* block, size_t size,
                                         const void* caller) noexcept {
    if (block != nullptr && !count_quickly(size)) count_slowly(kind, block, size, caller);
}

/// Every mapping is recorded. They are few and slow to make, and one that is resized later is known
/// to be anonymous only by its record.
void record_mapping(const void* start, size_t size, const void* caller) noexcept;

[[gnu::always_inline]] inline bool may_be_sampled(Kind kind, const void* block) noexcept {
    return live_blocks[raw(kind)].may_hold(reinterpret_cast<Address>(block));
}

/// For a block that is about to be freed. One that has been freed already may be another thread's
/// by now, so it takes what `registry.newest()` was before.
void release(Kind kind, const void* block, uint64_t newest = UINT64_MAX) noexcept;
/// For all that lies in a range. Its time grows with the number of sampled blocks of that kind.
/// Returns whether there were any.
bool release_range(Kind kind, const void* start, size_t size,
                   uint64_t newest = UINT64_MAX) noexcept;

using in_process::Ignoring;

struct Plan {
    /// 0 to take no samples.
    uint64_t interval = 0;
    bool counts_mappings = false;
};
/// The calling thread follows it at once, and others from their next slow call. While there is
/// none, that is at most 4 KiB away.
void set_plan(Plan plan) noexcept;
bool is_sampling() noexcept;
bool counts_mappings() noexcept;
/// Keeps the plan, and forgets the parent's blocks.
void reset_sampler_after_fork() noexcept;

}  // namespace sonde::heap
