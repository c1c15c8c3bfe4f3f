#pragma once

#include "engines/heap/block_set.hpp"
#include "engines/live/exchange.hpp"

/// The heap profiler. The host's threads sample their own allocations and report the frees of
/// sampled blocks; the worker keeps the accounts.
namespace sonde::engines::heap {

/// Where a block is from. One of each kind may start at the same address.
enum class Kind : uint8_t { kMalloc, kPool, kMapping };

/// A record in the ring is this, the frames from the leaf on, and the thread's packed labels.
struct SampleHeader {
    uint64_t id = 0;
    Nanoseconds time = 0;
    uint64_t size = 0;
    live::Walked stack;
    uint32_t tid = 0;
    Kind kind = Kind::kMalloc;
    local::ThreadName name{};
};

/// All or a part of a sampled block has been freed.
struct Release {
    uint64_t id = 0;
    uint64_t size = 0;
    Nanoseconds time = 0;
    /// The newest sample that came before it.
    uint64_t after = 0;
};

extern constinit live::Exchange exchange;
/// By kind.
extern constinit std::array<BlockSet, 3> live_blocks;

/// Changes `live_blocks`, and tells the worker of each change in one order for all threads. Only
/// sampled blocks come here, so one lock is enough. The host's threads must have signals blocked.
///
/// A free is never dropped: a block is taken only once there is room to report its end.
class Registry {
public:
    enum class Outcome : uint8_t { kAdded, kRingFull, kNoMemory };
    /// Fills in the header's id and time.
    Outcome add(Address start, SampleHeader header, Bytes frames, std::string_view labels) noexcept;
    /// These leave blocks alone that came after the sample `newest`.
    void release(Kind kind, Address start, uint64_t newest) noexcept;
    bool release_range(Kind kind, Block range, uint64_t newest) noexcept;
    uint64_t newest() const noexcept { return newest_.load(std::memory_order_relaxed); }

    /// For the worker: moves the frees so far into `into`, and returns where the samples end.
    uint64_t take_releases(std::vector<Release>& into);
    /// Forgets every block and sample. There must be no worker.
    void clear() noexcept;
    void reset_after_fork() noexcept;

private:
    /// For one more block than there are.
    bool make_room() noexcept;
    void remove(BlockSet& set, Block block) noexcept;
    void cut(BlockSet& set, Block block, Block range) noexcept;

    local::Mutex mutex_;
    std::atomic<uint64_t> newest_ = 0;
    /// Only the pages that are in use are resident.
    std::span<Release> room_;
    size_t released_ = 0;
};

extern constinit Registry registry;

}  // namespace sonde::engines::heap
