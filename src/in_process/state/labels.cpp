// Signal-safe: no lock, allocation or system call.
#include "in_process/state/labels.hpp"

#include <algorithm>
#include <cstring>

namespace sonde::in_process {
namespace {

constexpr auto kRelease = std::memory_order_release;
constexpr auto kAcquire = std::memory_order_acquire;
constexpr auto kRelaxed = std::memory_order_relaxed;

/// Whether `set_quickly` can compare the key in two loads. The caller may later put a shorter
/// string at this address, so the loads must stay within one page.
bool takes_two_loads(const char* key, size_t size) noexcept {
    constexpr uintptr_t kPage = 4096;
    return size >= 4 && size <= 16 && reinterpret_cast<uintptr_t>(key) % kPage + size <= kPage;
}

}  // namespace

size_t ThreadLabels::find(const char* key) const noexcept {
    for (size_t index = 0, count = key_count_.load(kAcquire); index < count; index++) {
        const char* name = keys_[index].name.data();
        if (*name == *key && std::strcmp(name, key) == 0) return index;
    }
    return kMaxKeys;
}

ThreadLabels::Outcome ThreadLabels::set(const char* key, const char* value,
                                        uint64_t stamp) noexcept {
    if (key == nullptr) return Outcome::kBadKey;
    size_t size = value != nullptr ? std::strlen(value) : 0;
    size_t index = find(key);
    if (index == kMaxKeys) {
        index = key_count_.load(kRelaxed);
        std::string_view name = key;
        if (name.empty() || name.size() > kMaxKeySize || name.find('=') != std::string_view::npos)
            return Outcome::kBadKey;
        if (size == 0) return Outcome::kSet;
        if (index == kMaxKeys) return Outcome::kTooManyKeys;
        keys_[index].size = name.size() + 1;
        *std::ranges::copy(name, keys_[index].name.begin()).out = '\0';
        keys_[index].newest.store(0, kRelaxed);
        keys_[index].reserved.store(1, kRelaxed);
        key_count_.store(index + 1, kRelease);
    }
    keys_[index].seen_at = takes_two_loads(key, keys_[index].size) ? key : nullptr;
    // A value that is too long clears the label, so that samples do not keep the old value.
    append(index, value, size <= kMaxValueSize ? size : 0, stamp);
    return size <= kMaxValueSize ? Outcome::kSet : Outcome::kLongValue;
}

void ThreadLabels::clear(uint64_t stamp) noexcept {
    for (size_t key = 0; key < key_count_.load(kRelaxed); key++) append(key, nullptr, 0, stamp);
}

void ThreadLabels::reset() noexcept { key_count_.store(0, kRelease); }

std::optional<size_t> ThreadLabels::read_value(size_t key, uint64_t stamp,
                                               char* buffer) const noexcept {
    auto word_of = [&](uint64_t entry, size_t word) {
        return histories_[key][entry % kWords + word].load(kAcquire);
    };
    auto is_intact = [&](uint64_t position) {
        return keys_[key].reserved.load(kRelaxed) - position <= kWords;
    };
    uint64_t at = keys_[key].newest.load(kAcquire);
    while (at != 0 && word_of(at, 0) > stamp) {
        uint64_t back = word_of(at, 1) >> 8;
        if (!is_intact(at)) return std::nullopt;
        at -= back;
    }
    if (at == 0) return 0;
    size_t size = word_of(at, 1) & UINT8_MAX;
    for (size_t done = 0; done < size; done += kWord) {
        uint64_t word = word_of(at, 2 + done / kWord);
        std::memcpy(buffer + done, &word, std::min(kWord, size - done));
    }
    return is_intact(at) ? std::optional(size) : std::nullopt;
}

size_t ThreadLabels::get(const char* key, char* buffer) const noexcept {
    size_t index = find(key);
    return index != kMaxKeys ? read_value(index, kPresent, buffer).value_or(0) : 0;
}

std::optional<std::string_view> ThreadLabels::read(uint64_t stamp, Packed& buffer) const noexcept {
    size_t used = 0;
    for (size_t key = 0, count = key_count_.load(kAcquire); key < count; key++) {
        size_t key_size = keys_[key].size;
        auto size = read_value(key, stamp, &buffer[used + key_size]);
        if (!size) return std::nullopt;
        if (*size == 0) continue;
        std::memcpy(&buffer[used], keys_[key].name.data(), key_size);
        used += key_size + *size;
        buffer[used++] = '\0';
    }
    return std::string_view(buffer.data(), used);
}

}  // namespace sonde::in_process
