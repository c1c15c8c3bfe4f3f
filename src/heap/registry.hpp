#pragma once

#include <mutex>
#include <utility>

#include "heap/block_set.hpp"
#include "in_process/state/process.hpp"
#include "os/clock.hpp"

/// The heap profiler. The host's threads sample their own allocations and report the frees of
/// sampled blocks. The library's worker keeps the accounts, or under `sonde record` the recorder.
namespace sonde::heap {

/// Where a block is from. One of each kind may start at the same address.
enum class Kind : uint8_t { kMalloc, kPool, kMapping };

/// All or a part of a sampled block has been freed, or a block has been sampled without its stack,
/// because the buffer was full.
struct Change {
    uint64_t id = 0;
    uint64_t size = 0;
    Nanoseconds time = 0;
    /// The id of the newest sample before this change.
    uint64_t after = 0;
    /// The thread that allocated; 0 for a free.
    uint32_t tid = 0;
    Kind kind = Kind::kMalloc;
};

/// By kind.
extern constinit std::array<BlockSet, 3> live_blocks;

/// Changes `live_blocks`, and reports each change in one order for all threads. Only sampled blocks
/// come here, so one lock is enough. The host's threads must have signals blocked.
///
/// A free is never dropped: a block is added only once the queue has space for its free.
class Registry {
public:
    enum class Outcome : uint8_t { kAdded, kNotPosted, kNoMemory };
    /// `post(id, time)` hands the sample over under the lock, or returns false if it has no space.
    template <class Post>
    Outcome add(Kind kind, Address start, uint64_t size, Post post) noexcept {
        std::scoped_lock lock(mutex_);
        if (!insert(kind, start, size)) return Outcome::kNoMemory;
        if (post(newest() + 1, monotonic_now())) {
            newest_.store(newest() + 1, std::memory_order_relaxed);
            return Outcome::kAdded;
        }
        live_blocks[raw(kind)].erase(start);
        return Outcome::kNotPosted;
    }
    /// For a sample that cannot be posted, so that the totals stay right. False if the queue is at
    /// its limit, or there is no memory.
    bool add_without_stack(Kind kind, Address start, uint64_t size, uint32_t tid) noexcept;
    /// These two ignore blocks whose sample id is above `newest`.
    void release(Kind kind, Address start, uint64_t newest) noexcept;
    bool release_range(Kind kind, Block range, uint64_t newest) noexcept;
    uint64_t newest() const noexcept { return newest_.load(std::memory_order_relaxed); }

    /// For `post`: whether changes are waiting.
    bool has_changes() const noexcept { return queued_ != 0; }
    /// Calls `take` under the lock with the queued changes. `take` returns how many it has
    /// consumed.
    template <class Take>
    void take_changes(Take take) noexcept {
        std::scoped_lock lock(mutex_);
        forget_changes(take(std::span<const Change>(queue_.data(), queued_)));
    }
    /// Forgets every block and change.
    void clear() noexcept;
    void reset_after_fork() noexcept;

private:
    /// Inserts the block with the id that the next sample will have.
    bool insert(Kind kind, Address start, uint64_t size) noexcept;
    /// Grows the queue to hold the frees of all live blocks, and the changes of one more block.
    bool ensure_capacity() noexcept;
    void remove(BlockSet& set, Block block) noexcept;
    void cut(BlockSet& set, Block block, Block range) noexcept;
    void offer_changes() noexcept;
    void forget_changes(size_t count) noexcept;

    in_process::Mutex mutex_;
    std::atomic<uint64_t> newest_ = 0;
    /// Only the pages that are in use are resident.
    std::span<Change> queue_;
    size_t queued_ = 0;
};

extern constinit Registry registry;

}  // namespace sonde::heap
