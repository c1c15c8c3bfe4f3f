#include "engines/heap/registry.hpp"

#include <mutex>

#include "base/clock.hpp"

namespace sonde::engines::heap {
namespace {

/// As many as this are worth the worker's coming early, and worth giving back.
constexpr size_t kManyReleases = 4096;

}  // namespace

// The thread is not inside the allocator, and the worker needs no other lock of the host's.
constinit live::Exchange exchange{{.longest = 2 * kSecond, .share = 10, .allowance = 4 * kSecond}};
constinit std::array<BlockSet, 3> live_blocks;
constinit Registry registry;

bool Registry::make_room() noexcept {
    size_t needed = released_ + 1;
    for (const BlockSet& set : live_blocks) needed += set.size();
    if (needed <= room_.size()) return true;
    size_t size = std::max(2 * needed, kManyReleases);
    auto* larger = static_cast<Release*>(local::map_zeros(size * sizeof(Release)));
    if (larger == nullptr) return false;
    std::ranges::copy(room_.first(released_), larger);
    std::span<Release> old = std::exchange(room_, {larger, size});
    if (!old.empty()) local::unmap(old.data(), old.size_bytes());
    return true;
}

void Registry::remove(BlockSet& set, Block block) noexcept {
    set.erase(block.start);
    room_[released_++] = {block.id, block.size, monotonic_now(), newest()};
    if (released_ == kManyReleases) local::doorbell.ring();
}

Registry::Outcome Registry::add(Address start, SampleHeader header, Bytes frames,
                                std::string_view labels) noexcept {
    std::scoped_lock lock(mutex_);
    if (!exchange.samples.has_room(sizeof header + frames.size() + labels.size()))
        return Outcome::kRingFull;
    BlockSet& set = live_blocks[raw(header.kind)];
    // The address is in use again, so that block has gone, by a realloc or by a way unseen.
    if (auto old = set.find(start)) remove(set, *old);
    header.id = newest() + 1;
    header.time = monotonic_now();
    if (!make_room() || !set.insert({start, header.size, header.id})) return Outcome::kNoMemory;
    newest_.store(header.id, std::memory_order_relaxed);
    exchange.samples.push({local::bytes_of(std::span(&header, 1)), frames, as_bytes(labels)});
    return Outcome::kAdded;
}

void Registry::release(Kind kind, Address start, uint64_t newest) noexcept {
    std::scoped_lock lock(mutex_);
    BlockSet& set = live_blocks[raw(kind)];
    if (auto block = set.find(start); block && block->id <= newest) remove(set, *block);
}

void Registry::cut(BlockSet& set, Block block, Block range) noexcept {
    remove(set, block);
    // What lies outside the range lives on, if there is room to follow it.
    for (auto [from, until] : {std::pair(block.start, range.start),
                               std::pair(range.start + range.size, block.start + block.size)}) {
        if (from < until && !set.find(from) && make_room() &&
            set.insert({from, until - from, block.id}))
            room_[released_ - 1].size -= until - from;
    }
}

bool Registry::release_range(Kind kind, Block range, uint64_t newest) noexcept {
    std::scoped_lock lock(mutex_);
    BlockSet& set = live_blocks[raw(kind)];
    size_t released_before = released_;
    range.size = std::min(range.size, UINT64_MAX - range.start);
    // Most mappings go as they came, and then no other can overlap.
    auto same = kind == Kind::kMapping ? set.find(range.start) : std::nullopt;
    if (same && same->size >= range.size && same->id <= newest && range.size != 0) {
        cut(set, *same, range);
        return true;
    }
    for (bool found_any = range.size != 0; std::exchange(found_any, false);) {
        for (size_t place = 0; auto block = set.find_overlap(range, newest, place);
             found_any = true)
            cut(set, *block, range);
    }
    return released_ != released_before;
}

uint64_t Registry::take_releases(std::vector<Release>& into) {
    for (size_t wanted = 0;;) {
        // Not under the lock, which freeing may need.
        into = std::vector<Release>();
        into.reserve(wanted);
        std::scoped_lock lock(mutex_);
        wanted = 2 * released_;
        if (released_ > into.capacity()) continue;
        into.insert(into.end(), room_.data(), room_.data() + released_);
        if (std::exchange(released_, 0) > 4 * kManyReleases)
            local::clear_pages(room_.data(), into.size() * sizeof(Release));
        return exchange.samples.end();
    }
}

void Registry::clear() noexcept {
    std::scoped_lock lock(mutex_);
    for (BlockSet& set : live_blocks) set.clear();
    released_ = 0;
    exchange.samples.reset();
}

void Registry::reset_after_fork() noexcept {
    // Another thread may have been replacing the room.
    if (!mutex_.try_lock()) room_ = {};
    mutex_ = {};
    clear();
    exchange.reset_after_fork();
}

}  // namespace sonde::engines::heap
