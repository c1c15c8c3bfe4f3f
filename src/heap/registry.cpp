#include "heap/registry.hpp"

#include <algorithm>

#include "heap/outlet.hpp"

namespace sonde::heap {
namespace {

constexpr size_t kSmallestQueue = 4096;
/// About 10 MiB of the host's memory.
constexpr size_t kLongestQueue = 1 << 18;

}  // namespace

constinit std::array<BlockSet, 3> live_blocks;
constinit Registry registry;

bool Registry::ensure_capacity() noexcept {
    // Both the new block's allocation and its free may have to be queued.
    size_t needed = queued_ + 2;
    for (const BlockSet& set : live_blocks) needed += set.size();
    if (needed <= queue_.size()) return true;
    size_t size = std::max(2 * needed, kSmallestQueue);
    auto* larger = static_cast<Change*>(in_process::map_zeros(size * sizeof(Change)));
    if (larger == nullptr) return false;
    std::ranges::copy(queue_.first(queued_), larger);
    std::span<Change> old = std::exchange(queue_, {larger, size});
    if (!old.empty()) in_process::unmap(old.data(), old.size_bytes());
    return true;
}

void Registry::remove(BlockSet& set, Block block) noexcept {
    set.erase(block.start);
    queue_[queued_++] = {block.id, block.size, monotonic_now(), newest()};
}

void Registry::offer_changes() noexcept {
    if (queued_ != 0) forget_changes(outlet::offer(queue_.first(queued_)));
}

void Registry::forget_changes(size_t count) noexcept {
    if (count == 0) return;
    std::ranges::copy(queue_.first(queued_).subspan(count), queue_.begin());
    queued_ -= count;
    if (queued_ == 0 && count > 4 * kSmallestQueue)
        in_process::clear_pages(queue_.data(), count * sizeof(Change));
}

bool Registry::insert(Kind kind, Address start, uint64_t size) noexcept {
    BlockSet& set = live_blocks[raw(kind)];
    // The address is in use again, so the old block was freed, by realloc or by a call that was not
    // intercepted.
    if (auto old = set.find(start)) remove(set, *old);
    offer_changes();
    return ensure_capacity() && set.insert({start, size, newest() + 1});
}

bool Registry::add_without_stack(Kind kind, Address start, uint64_t size, uint32_t tid) noexcept {
    auto enqueue = [&](uint64_t id, Nanoseconds time) {
        if (queued_ >= kLongestQueue) return false;
        queue_[queued_++] = {id, size, time, id - 1, tid, kind};
        offer_changes();
        return true;
    };
    return add(kind, start, size, enqueue) == Outcome::kAdded;
}

void Registry::release(Kind kind, Address start, uint64_t newest) noexcept {
    std::scoped_lock lock(mutex_);
    BlockSet& set = live_blocks[raw(kind)];
    if (auto block = set.find(start); block && block->id <= newest) remove(set, *block);
    offer_changes();
}

void Registry::cut(BlockSet& set, Block block, Block range) noexcept {
    remove(set, block);
    // The parts of the block outside the range stay live, if there is memory to track them.
    for (auto [from, until] : {std::pair(block.start, range.start),
                               std::pair(range.start + range.size, block.start + block.size)}) {
        if (from < until && !set.find(from) && ensure_capacity() &&
            set.insert({from, until - from, block.id}))
            queue_[queued_ - 1].size -= until - from;
    }
}

bool Registry::release_range(Kind kind, Block range, uint64_t newest) noexcept {
    std::scoped_lock lock(mutex_);
    BlockSet& set = live_blocks[raw(kind)];
    size_t queued_before = queued_;
    range.size = std::min(range.size, UINT64_MAX - range.start);
    // Most mappings are unmapped from their start, and then no other mapping can overlap the range.
    auto same = kind == Kind::kMapping ? set.find(range.start) : std::nullopt;
    if (same && same->size >= range.size && same->id <= newest && range.size != 0) {
        cut(set, *same, range);
        range.size = 0;
    }
    for (bool found_any = range.size != 0; std::exchange(found_any, false);) {
        for (size_t place = 0; auto block = set.find_overlap(range, newest, place);
             found_any = true)
            cut(set, *block, range);
    }
    bool has_released = queued_ != queued_before;
    offer_changes();
    return has_released;
}

void Registry::clear() noexcept {
    std::scoped_lock lock(mutex_);
    for (BlockSet& set : live_blocks) set.clear();
    queued_ = 0;
}

void Registry::reset_after_fork() noexcept {
    // Another thread may have been replacing the queue.
    if (!mutex_.try_lock()) queue_ = {};
    mutex_ = {};
    clear();
}

}  // namespace sonde::heap
