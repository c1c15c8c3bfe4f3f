#include "heap/block_set.hpp"

#include "in_process/state/process.hpp"

namespace sonde::heap {
namespace {

constexpr auto kAcquire = std::memory_order_acquire;
constexpr auto kRelease = std::memory_order_release;
constexpr auto kRelaxed = std::memory_order_relaxed;

size_t slots_for(unsigned bits) noexcept { return bits == 0 ? 0 : size_t{1} << bits; }

}  // namespace

void BlockSet::Slot::store(Block block) noexcept {
    size = block.size;
    id = block.id;
    start.store(block.start, kRelease);
}

BlockSet::Slot* BlockSet::probe(Address start, unsigned bits) const noexcept {
    for (size_t step = 0, count = slots_for(bits); step < count; step++) {
        Slot& slot = tables_[bits][(home_of(start, bits) + step) & (count - 1)];
        Address found = slot.start.load(kAcquire);
        if (found == start || found == 0) return &slot;
    }
    return nullptr;
}

bool BlockSet::seems_to_hold(Address start) const noexcept {
    uint32_t version = version_.load(kAcquire);
    const Slot* slot = probe(start, bits_.load(kAcquire));
    return (slot != nullptr && slot->start.load(kAcquire) == start) || version % 2 != 0 ||
           version_.load(kAcquire) != version;
}

std::optional<Block> BlockSet::find(Address start) const noexcept {
    const Slot* slot = probe(start, bits_);
    return slot != nullptr && slot->start != 0 ? std::optional(slot->load()) : std::nullopt;
}

void BlockSet::count_in_filter(Address start, int change) noexcept {
    size_t place = filter_place(start);
    uint8_t& count = counts_[place];
    if (count != UINT8_MAX) count = static_cast<uint8_t>(count + change);
    std::atomic<uint64_t>& word = filter_[place / 64];
    uint64_t bit = uint64_t{1} << place % 64;
    word.store((word.load(kRelaxed) & ~bit) | (count != 0 ? bit : 0), kRelaxed);
}

bool BlockSet::resize(unsigned bits) noexcept {
    if (tables_[bits] == nullptr)
        tables_[bits] = static_cast<Slot*>(in_process::map_zeros(slots_for(bits) * sizeof(Slot)));
    if (tables_[bits] == nullptr) return false;
    unsigned old_bits = bits_;
    std::span old(tables_[old_bits], slots_for(old_bits));
    for (const Slot& slot : old) {
        if (slot.start != 0) probe(slot.start, bits)->store(slot.load());
    }
    version_++;
    bits_ = bits;
    version_++;
    if (!old.empty()) in_process::clear_pages(old.data(), old.size_bytes());
    return true;
}

bool BlockSet::insert(Block block) noexcept {
    if (2 * (size() + 1) > slots_for(bits_) && !resize(std::max(bits_ + 1, kFewestBits)))
        return false;
    probe(block.start, bits_)->store(block);
    count_in_filter(block.start, 1);
    size_.store(size() + 1, kRelaxed);
    return true;
}

void BlockSet::erase(Address start) noexcept {
    unsigned bits = bits_;
    Slot* table = tables_[bits];
    size_t mask = slots_for(bits) - 1;
    auto hole = static_cast<size_t>(probe(start, bits) - table);
    version_++;
    // Backward-shift deletion: each later block of the cluster moves into the hole, unless the hole
    // lies before that block's home slot.
    for (size_t next = (hole + 1) & mask; table[next].start != 0; next = (next + 1) & mask) {
        if (((next - home_of(table[next].start, bits)) & mask) < ((next - hole) & mask)) continue;
        table[hole].store(table[next].load());
        hole = next;
    }
    table[hole].store({});
    version_++;
    count_in_filter(start, -1);
    size_.store(size() - 1, kRelaxed);
    if (bits > kFewestBits && 16 * size() < slots_for(bits)) resize(bits - 1);
}

std::optional<Block> BlockSet::find_overlap(Block range, uint64_t newest,
                                            size_t& place) const noexcept {
    for (size_t count = slots_for(bits_); place < count; place++) {
        Block block = tables_[bits_][place].load();
        bool overlaps = block.start >= range.start ? block.start - range.start < range.size
                                                   : range.start - block.start < block.size;
        if (block.start != 0 && block.id <= newest && overlaps) return block;
    }
    return std::nullopt;
}

void BlockSet::clear() noexcept {
    if (bits_ == 0) return;
    version_ = (version_ | 1) + 1;
    bits_ = 0;
    size_ = 0;
    for (unsigned bits = 0; bits < tables_.size(); bits++) {
        if (tables_[bits] != nullptr)
            in_process::clear_pages(tables_[bits], slots_for(bits) * sizeof(Slot));
    }
    // Store only where needed, so that untouched pages do not become resident.
    for (uint8_t& count : counts_) {
        if (count != 0) count = 0;
    }
    for (std::atomic<uint64_t>& word : filter_) word.store(0, kRelaxed);
}

}  // namespace sonde::heap
