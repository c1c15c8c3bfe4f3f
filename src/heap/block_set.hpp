#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "base/units.hpp"

namespace sonde::heap {

struct Block {
    Address start = 0;
    uint64_t size = 0;
    /// The number of its sample. The parts of a mapping share it.
    uint64_t id = 0;
};

/// The live sampled blocks, by address. One thread at a time may change the set, while any number
/// of threads look up blocks that they own. The set maps its own memory, in proportion to its size.
class BlockSet {
public:
    /// True for every block in the set, and false for nearly all others. It costs one load, of a
    /// word that hardly ever changes.
    bool may_hold(Address start) const noexcept {
        size_t place = filter_place(start);
        return (filter_[place / 64].load(std::memory_order_relaxed) >> place % 64 & 1) != 0;
    }
    /// An exact lookup, except that a concurrent change makes it return true. Takes no lock and
    /// writes nothing.
    bool seems_to_hold(Address start) const noexcept;
    size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }

    /// `block.start` must be neither 0 nor in the set. False if there is no memory.
    bool insert(Block block) noexcept;
    std::optional<Block> find(Address start) const noexcept;
    /// `start` must be in the set.
    void erase(Address start) noexcept;
    /// Finds a block with an id up to `newest` that overlaps `range`. The search starts at slot
    /// `place`, and the next call continues from there. A change can move blocks, so after one,
    /// only a whole pass that finds nothing shows that none is left.
    std::optional<Block> find_overlap(Block range, uint64_t newest, size_t& place) const noexcept;
    /// Also safe in a child that was forked in the middle of a change.
    void clear() noexcept;

private:
    struct Slot {
        std::atomic<Address> start;
        uint64_t size;
        uint64_t id;

        Block load() const noexcept { return {start.load(std::memory_order_relaxed), size, id}; }
        void store(Block block) noexcept;
    };
    static constexpr unsigned kFewestBits = 7;

    /// Nearby addresses map to the same cache line, so the filter adds few cache misses.
    static uint16_t filter_place(Address start) noexcept {
        return static_cast<uint16_t>(start >> 4);
    }
    static size_t home_of(Address start, unsigned bits) noexcept {
        return start * 0x9e3779b97f4a7c15 >> (64 - bits);
    }
    /// Where `start` is or would go, among the 2^bits slots; null if they seem to be full.
    Slot* probe(Address start, unsigned bits) const noexcept;
    void count_in_filter(Address start, int change) noexcept;
    bool resize(unsigned bits) noexcept;

    /// Has the bit at `filter_place` set for each block. It is small, so that it stays in the
    /// cache.
    std::array<std::atomic<uint64_t>, (1 << 16) / 64> filter_{};
    /// How many blocks map to each bit of the filter. A count that saturates is never decremented.
    std::array<uint8_t, 1 << 16> counts_{};
    /// A sequence lock's counter, odd while blocks move. The slots are stored with release
    /// ordering, which replaces the usual fences.
    std::atomic<uint32_t> version_ = 0;
    /// Which table is in use; 0 for none.
    std::atomic<unsigned> bits_ = 0;
    std::atomic<size_t> size_ = 0;
    /// Open addressing, at most half full. After a resize, the old table releases its pages but
    /// stays mapped, since a reader may still be probing it.
    std::array<Slot*, 40> tables_{};
};

}  // namespace sonde::heap
