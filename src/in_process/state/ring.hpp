#pragma once

#include <atomic>
#include <initializer_list>

#include "base/units.hpp"

namespace sonde::in_process {

/// Carries records from any threads and signal handlers to one reader. Nobody ever waits.
///
/// A writer reserves words by moving the head, fills them, and then stores the record's size in the
/// first. The reader stops at a size of 0, and zeroes what it has read.
class RecordRing {
public:
    /// `size` is in bytes, and a power of two.
    explicit constexpr RecordRing(size_t size) : capacity_(size / sizeof(uint64_t)) {}

    /// Maps the memory, which is then kept for good. Call it before any `push`.
    bool prepare() noexcept;
    /// Discards all records. No other thread may be using the ring, as after a fork.
    void reset() noexcept;

    /// Adds the parts as one record, or counts it as dropped. Signal-safe.
    bool push(std::initializer_list<Bytes> parts) noexcept;
    /// Whether a record of `size` bytes would fit now. Signal-safe.
    bool has_space(size_t size) const noexcept;
    /// Whether the ring is full enough to wake the reader early. Signal-safe.
    bool is_filling() const noexcept {
        return head_.load(std::memory_order_relaxed) - tail_.load(std::memory_order_relaxed) >
               capacity_ / 4;
    }
    void count_dropped() noexcept { dropped_.fetch_add(1, std::memory_order_relaxed); }

    /// The position after all records that have been reserved so far.
    uint64_t end() const noexcept { return head_.load(); }
    bool has_read_to(uint64_t end) const noexcept { return tail_.load() >= end; }
    /// Moves the oldest record before `end` into `record`. False if there is none, or it is not
    /// finished.
    bool pop(uint64_t end, Buffer& record);
    uint64_t take_dropped() noexcept { return dropped_.exchange(0, std::memory_order_relaxed); }

private:
    /// The bytes from `offset` on, in two pieces if they cross the end.
    std::pair<std::span<uint8_t>, std::span<uint8_t>> stretch(uint64_t offset,
                                                              size_t size) const noexcept;

    uint64_t* words_ = nullptr;
    uint64_t capacity_;
    /// In words. The tail's store releases the zeroed words to writers.
    std::atomic<uint64_t> head_ = 0;
    std::atomic<uint64_t> tail_ = 0;
    std::atomic<uint64_t> dropped_ = 0;
};

template <class Plain>
Bytes bytes_of(std::span<Plain> values) noexcept {
    return {reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()};
}

}  // namespace sonde::in_process
