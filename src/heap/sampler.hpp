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
    /// The bytes until this thread's next sample. At 0, the next allocation takes the slow path.
    uint64_t countdown = 0;
    uint64_t slow_calls = 0;

    bool operator==(const Meter&) const = default;
};
/// Changes with each counted block. An interposer that finds it changed after calling the allocator
/// knows that a nested interposer has already counted the block.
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

/// Every mapping is recorded, not sampled. Mappings are few and slow to make, and only the record
/// shows that a mapping which is resized later is anonymous.
void record_mapping(const void* start, size_t size, const void* caller) noexcept;

[[gnu::always_inline]] inline bool may_be_sampled(Kind kind, const void* block) noexcept {
    return live_blocks[raw(kind)].may_hold(reinterpret_cast<Address>(block));
}

/// Call it before the block is freed. If the block is already freed, another thread may have reused
/// its address, so pass the value that `registry.newest()` had before the free.
void release(Kind kind, const void* block, uint64_t newest = UINT64_MAX) noexcept;
/// Releases the sampled blocks in a range, in time that grows with the number of sampled blocks of
/// that kind. Returns whether there were any.
bool release_range(Kind kind, const void* start, size_t size,
                   uint64_t newest = UINT64_MAX) noexcept;

using in_process::Ignoring;

struct Plan {
    /// 0 to take no samples.
    uint64_t interval = 0;
    bool counts_mappings = false;
};
/// The plan applies to the calling thread at once, and to other threads from their next slow path.
/// While sampling is off, a thread takes that path at least once in 4 KiB of allocation.
void set_plan(Plan plan) noexcept;
bool is_sampling() noexcept;
bool counts_mappings() noexcept;
/// Keeps the plan, and forgets the parent's blocks.
void reset_sampler_after_fork() noexcept;

}  // namespace sonde::heap
