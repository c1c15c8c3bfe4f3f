#include <atomic>

#include "perf/abi.hpp"
#include "sonde/perf/fake_kernel.hpp"

namespace sonde::perf {

void FakeKernel::Event::advance(uint64_t count, uint64_t enabled, std::optional<uint64_t> running) {
    std::scoped_lock lock(kernel_->mutex_);
    if (is_enabled && leader->is_enabled) reading += {count, enabled, running.value_or(enabled)};
}

bool FakeKernel::Event::sample(FakeSample fields) {
    std::scoped_lock lock(kernel_->mutex_);
    if (fields.origin.id == 0) fields.origin.id = reading.id;
    return is_enabled && leader->is_enabled && write(fields.encode(Layout::of(attributes)));
}

bool FakeKernel::Event::write(std::span<const uint8_t> record) {
    std::scoped_lock lock(kernel_->mutex_);
    Event& owner = *output_;
    size_t size = owner.ring_size();
    if (size == 0) return false;
    std::vector<uint8_t> bytes;
    if (owner.unreported_ != 0) {
        Layout layout = Layout::of(attributes);
        SplitBytes next{record, {}};
        bytes = RecordBytes(PERF_RECORD_LOST)
                    .word(reading.id)
                    .word(owner.unreported_)
                    .trailer(origin_of({next.load<perf_event_header>(0), next}, layout), layout)
                    .done();
    }
    bytes.insert(bytes.end(), record.begin(), record.end());
    uint64_t head = owner.page()->data_head;
    uint64_t tail = std::atomic_ref(owner.page()->data_tail).load(std::memory_order_acquire);
    if (head - tail + bytes.size() >= size) {
        reading.lost++;
        owner.unreported_++;
        return false;
    }
    auto* ring = reinterpret_cast<uint8_t*>(owner.memory_.data()) + kPageSize;
    for (uint8_t byte : bytes) ring[head++ % size] = byte;
    std::atomic_ref(owner.page()->data_head).store(head, std::memory_order_release);
    owner.unreported_ = 0;
    owner.has_news_ = true;
    kernel_->changed_.notify_all();
    return true;
}

void FakeKernel::Event::hang_up() {
    std::scoped_lock lock(kernel_->mutex_);
    is_hung_up_ = true;
    kernel_->changed_.notify_all();
}

size_t FakeKernel::Event::ring_size() const {
    return memory_.empty() ? 0 : memory_.size() * kWord - kPageSize;
}

perf_event_mmap_page* FakeKernel::Event::page() {
    return memory_.empty() ? nullptr : reinterpret_cast<perf_event_mmap_page*>(memory_.data());
}

}  // namespace sonde::perf
