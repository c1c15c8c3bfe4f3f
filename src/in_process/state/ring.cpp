// `push` is signal-safe: no lock, allocation or system call.
#include "in_process/state/ring.hpp"

#include <algorithm>

#include "in_process/state/process.hpp"

namespace sonde::in_process {
namespace {

constexpr size_t kWord = sizeof(uint64_t);

uint64_t words_for(uint64_t size) noexcept { return 1 + (size + kWord - 1) / kWord; }

}  // namespace

bool RecordRing::prepare() noexcept {
    if (words_ == nullptr) words_ = static_cast<uint64_t*>(map_zeros(capacity_ * kWord));
    return words_ != nullptr;
}

void RecordRing::reset() noexcept {
    if (words_ != nullptr && head_ != tail_) clear_pages(words_, capacity_ * kWord);
    head_ = tail_ = dropped_ = 0;
}

std::pair<std::span<uint8_t>, std::span<uint8_t>> RecordRing::stretch(uint64_t offset,
                                                                      size_t size) const noexcept {
    std::span all(reinterpret_cast<uint8_t*>(words_), capacity_ * kWord);
    auto rest = all.subspan(offset & (all.size() - 1));
    auto first = rest.first(std::min(size, rest.size()));
    return {first, all.first(size - first.size())};
}

bool RecordRing::has_space(size_t size) const noexcept {
    return head_.load() + words_for(size) <= tail_.load() + capacity_;
}

[[gnu::hot]] bool RecordRing::push(std::initializer_list<Bytes> parts) noexcept {
    size_t size = 0;
    for (Bytes part : parts) size += part.size();
    uint64_t start = head_.load();
    do {
        if (start + words_for(size) > tail_.load(std::memory_order_acquire) + capacity_) {
            count_dropped();
            return false;
        }
    } while (!head_.compare_exchange_weak(start, start + words_for(size)));

    uint64_t offset = (start + 1) * kWord;
    for (Bytes part : parts) {
        auto [first, second] = stretch(offset, part.size());
        std::ranges::copy(part.first(first.size()), first.begin());
        std::ranges::copy(part.subspan(first.size()), second.begin());
        offset += part.size();
    }
    std::atomic_ref(words_[start & (capacity_ - 1)]).store(size + 1, std::memory_order_release);
    return true;
}

bool RecordRing::pop(uint64_t end, Buffer& record) {
    uint64_t start = tail_.load(std::memory_order_relaxed);
    if (start >= end) return false;
    std::atomic_ref header(words_[start & (capacity_ - 1)]);
    uint64_t stored = header.load(std::memory_order_acquire);
    if (stored == 0) return false;
    auto [first, second] = stretch((start + 1) * kWord, stored - 1);
    record.assign(first.begin(), first.end());
    record.insert(record.end(), second.begin(), second.end());
    std::ranges::fill(first, 0);
    std::ranges::fill(second, 0);
    header.store(0, std::memory_order_relaxed);
    tail_.store(start + words_for(stored - 1), std::memory_order_release);
    return true;
}

}  // namespace sonde::in_process
