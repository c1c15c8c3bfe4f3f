// Signal-safe: no lock, allocation or system call.
#include "engines/local/labels.hpp"

#include <algorithm>
#include <cstring>

namespace sonde::engines::local {
namespace {

constexpr size_t kWord = sizeof(uint64_t);
// Releasing each word and acquiring it again does the work of a sequence lock's two fences. On
// x86-64 these are plain moves.
constexpr auto kRelease = std::memory_order_release;
constexpr auto kAcquire = std::memory_order_acquire;
constexpr auto kRelaxed = std::memory_order_relaxed;

/// Keys are short, and mostly differ at once, so this beats a call of strcmp.
bool is_same(const char* a, const char* b) noexcept {
    for (; *a == *b; a++, b++) {
        if (*a == '\0') return true;
    }
    return false;
}

/// The last `size` bytes before `end`, at most a word, without reading outside [`start`, `end`).
uint64_t load_tail(const char* start, const char* end, size_t size) noexcept {
    uint64_t word = 0;
    if (end - start >= static_cast<ptrdiff_t>(kWord)) {
        std::memcpy(&word, end - kWord, kWord);
        return word >> 8 * (kWord - size);
    }
    while (end != start) word = word << 8 | static_cast<uint8_t>(*--end);
    return word;
}

}  // namespace

void ThreadLabels::append(size_t key, const char* value, size_t size, uint64_t stamp) noexcept {
    Key& state = keys_[key];
    History& history = histories_[key];
    uint64_t previous = state.newest.load(kRelaxed);
    uint64_t start = state.reserved.load(kRelaxed);
    state.reserved.store(start + 2 + (size + kWord - 1) / kWord, kRelaxed);
    uint64_t at = start;
    auto put = [&](uint64_t word) { history[at++ % kWords].store(word, kRelease); };
    put(stamp);
    put((previous == 0 ? 0 : start - previous) << 8 | size);
    size_t done = 0;
    for (uint64_t word = 0; done + kWord <= size; done += kWord) {
        std::memcpy(&word, value + done, kWord);
        put(word);
    }
    if (done < size) put(load_tail(value, value + size, size - done));
    state.newest.store(start, kRelease);
}

ThreadLabels::Outcome ThreadLabels::set(const char* key, const char* value,
                                        uint64_t stamp) noexcept {
    if (key == nullptr) return Outcome::kBadKey;
    size_t size = value != nullptr ? std::strlen(value) : 0;
    size_t count = key_count_.load(kRelaxed);
    size_t index = 0;
    while (index < count && !is_same(keys_[index].name.data(), key)) index++;
    if (index == count) [[unlikely]] {
        std::string_view name = key;
        if (name.empty() || name.size() > kMaxKeySize || name.find('=') != std::string_view::npos)
            return Outcome::kBadKey;
        if (size == 0) return Outcome::kSet;
        if (count == kMaxKeys) return Outcome::kTooManyKeys;
        *std::ranges::copy(name, keys_[index].name.begin()).out = '\0';
        keys_[index].newest.store(0, kRelaxed);
        keys_[index].reserved.store(1, kRelaxed);
        key_count_.store(count + 1, kRelease);
    }
    // The old value must not stay on, to be taken for the one that was refused.
    append(index, value, size <= kMaxValueSize ? size : 0, stamp);
    return size <= kMaxValueSize ? Outcome::kSet : Outcome::kLongValue;
}

void ThreadLabels::clear(uint64_t stamp) noexcept {
    for (size_t key = 0; key < key_count_.load(kRelaxed); key++) append(key, nullptr, 0, stamp);
}

void ThreadLabels::reset() noexcept { key_count_.store(0, kRelease); }

std::optional<size_t> ThreadLabels::read_value(size_t key, uint64_t stamp,
                                               char* room) const noexcept {
    auto word_at = [&](uint64_t position) {
        return histories_[key][position % kWords].load(kAcquire);
    };
    auto is_intact = [&](uint64_t position) {
        return keys_[key].reserved.load(kRelaxed) - position <= kWords;
    };
    uint64_t at = keys_[key].newest.load(kAcquire);
    while (at != 0 && word_at(at) > stamp) {
        uint64_t back = word_at(at + 1) >> 8;
        if (!is_intact(at)) return std::nullopt;
        at = back == 0 ? 0 : at - back;
    }
    if (at == 0) return 0;
    size_t size = word_at(at + 1) & UINT8_MAX;
    for (size_t done = 0; done < size; done += kWord) {
        uint64_t word = word_at(at + 2 + done / kWord);
        std::memcpy(room + done, &word, std::min(kWord, size - done));
    }
    return is_intact(at) ? std::optional(size) : std::nullopt;
}

size_t ThreadLabels::get(const char* key, char* room) const noexcept {
    for (size_t index = 0, count = key_count_.load(kAcquire); index < count; index++) {
        if (is_same(keys_[index].name.data(), key))
            return read_value(index, kPresent, room).value_or(0);
    }
    return 0;
}

std::optional<std::string_view> ThreadLabels::read(uint64_t stamp, Packed& room) const noexcept {
    size_t used = 0;
    for (size_t key = 0, count = key_count_.load(kAcquire); key < count; key++) {
        size_t key_size = std::strlen(keys_[key].name.data()) + 1;
        auto size = read_value(key, stamp, &room[used + key_size]);
        if (!size) return std::nullopt;
        if (*size == 0) continue;
        std::memcpy(&room[used], keys_[key].name.data(), key_size);
        used += key_size + *size;
        room[used++] = '\0';
    }
    return std::string_view(room.data(), used);
}

}  // namespace sonde::engines::local
