#include "sonde/perf/ring.hpp"

#include <atomic>

namespace sonde::perf {

Ring::Ring(perf_event_mmap_page* control, std::span<const uint8_t> data) noexcept
    : control_(control), data_(data), head_(control->data_tail), tail_(head_), released_(head_) {}

void Ring::refresh() noexcept {
    if (control_ == nullptr) return;
    // Acquire pairs with the kernel's barrier between writing a record and moving the head.
    head_ = std::atomic_ref(control_->data_head).load(std::memory_order_acquire);
}

std::optional<Record> Ring::at(uint64_t position) const noexcept {
    uint64_t visible = std::min<uint64_t>(head_ - position, data_.size());
    if (visible < sizeof(perf_event_header)) return std::nullopt;
    size_t offset = position & (data_.size() - 1);
    SplitBytes rest{data_.subspan(offset), data_.first(offset)};
    auto header = rest.load<perf_event_header>(0);
    if (header.size < sizeof header || header.size > visible) return std::nullopt;
    size_t before_end = std::min<size_t>(header.size, rest.first.size());
    return Record{header, {rest.first.first(before_end), data_.first(header.size - before_end)}};
}

void Ring::release() noexcept {
    if (released_ == tail_) return;
    released_ = tail_;
    // Release keeps our reads of the records before the kernel's next writes over them.
    std::atomic_ref(control_->data_tail).store(tail_, std::memory_order_release);
}

}  // namespace sonde::perf
