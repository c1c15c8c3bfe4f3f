#pragma once

#include "sonde/perf/record.hpp"

namespace sonde::perf {

/// The reading side of an event's ring, over memory that someone else maps. One thread at a time.
/// Positions count bytes since the ring began, as the kernel's do.
class Ring {
public:
    Ring() = default;
    /// `data` must be a power of two in size.
    Ring(perf_event_mmap_page* control, std::span<const uint8_t> data) noexcept;

    /// Makes the records that the kernel has finished by now visible to `at` and `peek`.
    void refresh() noexcept;
    /// The record at `position`, which must start one; nothing at the end of what is visible.
    std::optional<Record> at(uint64_t position) const noexcept;
    /// The oldest record that has not been consumed.
    std::optional<Record> peek() const noexcept { return at(tail_); }
    /// Passes over the record that `peek` gave. Its bytes stay valid until `release`.
    void consume(const Record& record) noexcept { tail_ += record.header.size; }
    /// Lets the kernel overwrite all that has been consumed.
    void release() noexcept;

    uint64_t head() const noexcept { return head_; }
    uint64_t tail() const noexcept { return tail_; }
    /// What the kernel could still write, as of the last refresh.
    uint64_t free_space() const noexcept { return data_.size() - (head_ - released_); }

private:
    perf_event_mmap_page* control_ = nullptr;
    std::span<const uint8_t> data_;
    uint64_t head_ = 0;
    uint64_t tail_ = 0;
    uint64_t released_ = 0;
};

}  // namespace sonde::perf
