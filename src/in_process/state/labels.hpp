#pragma once

#include <array>
#include <atomic>
#include <cstring>
#include <optional>

#include "base/units.hpp"

namespace sonde::in_process {

/// One thread's labels and their recent history. Only that thread sets them. Its signal handlers
/// read the present labels, and the worker reads the labels that held when perf_event took a
/// sample. Zeroed memory is a valid empty object, whose pages stay untouched until they are needed.
class ThreadLabels {
public:
    static constexpr size_t kMaxKeys = 16;
    static constexpr size_t kMaxKeySize = 63;
    static constexpr size_t kMaxValueSize = 255;
    /// A buffer that can hold all of a thread's labels, packed as in journal/labels.hpp.
    using Packed = std::array<char, kMaxKeys*(kMaxKeySize + kMaxValueSize + 2)>;
    static constexpr uint64_t kPresent = UINT64_MAX;

    enum class Outcome : uint8_t { kSet, kBadKey, kLongValue, kTooManyKeys };
    /// A null or empty value removes the label. `stamp` must not go back.
    Outcome set(const char* key, const char* value, uint64_t stamp) noexcept;
    /// The fast path of `set`, in half the instructions, for a key at the same address as last
    /// time, such as a literal. If it returns false, it has done nothing.
    bool set_quickly(const char* key, const char* value, uint64_t stamp) noexcept;
    void clear(uint64_t stamp) noexcept;
    /// Empties the object for reuse by another thread. There must be no concurrent reader.
    void reset() noexcept;

    /// Copies the present value to `buffer`, which must be large enough for the longest value, and
    /// returns its size. Signal-safe.
    size_t get(const char* key, char* buffer) const noexcept;
    /// The labels that held at `stamp`; nothing if they have been overwritten. Signal-safe.
    std::optional<std::string_view> read(uint64_t stamp, Packed& buffer) const noexcept;

private:
    static constexpr size_t kWords = 1024;

    static constexpr size_t kWord = sizeof(uint64_t);
    static constexpr size_t kLongestEntry = 2 + (kMaxValueSize + 1) / kWord;

    /// Positions count words from 1, and never wrap.
    struct Key {
        /// The key's address in the last call to `set`, or null if its `size` bytes cannot be read
        /// there in two loads.
        const char* seen_at;
        /// With the NUL.
        size_t size;
        /// Where the newest finished entry starts; 0 for none. Its store releases that entry.
        std::atomic<uint64_t> newest;
        /// Where the entry being written ends. A reader checks it afterwards, as in a sequence
        /// lock.
        std::atomic<uint64_t> reserved;
        std::array<char, kMaxKeySize + 1> name;
    };
    /// A ring buffer. Each entry has a stamp, then the value's size and the distance back to the
    /// previous entry, then the value. An entry near the end extends into the spare words instead
    /// of wrapping.
    using History = std::array<std::atomic<uint64_t>, kWords + kLongestEntry>;

    template <class Word>
    static Word load(const char* at) noexcept {
        Word word;
        std::memcpy(&word, at, sizeof word);
        return word;
    }
    template <class Word>
    static bool ends_match(const char* a, const char* b, size_t size) noexcept {
        size_t last = size - sizeof(Word);
        return load<Word>(a) == load<Word>(b) && load<Word>(a + last) == load<Word>(b + last);
    }

    size_t find(const char* key) const noexcept;
    void append(size_t key, const char* value, size_t size, uint64_t stamp) noexcept;
    /// Returns the size.
    std::optional<size_t> read_value(size_t key, uint64_t stamp, char* buffer) const noexcept;

    std::atomic<size_t> key_count_;
    std::array<Key, kMaxKeys> keys_;
    std::array<History, kMaxKeys> histories_;
};

[[gnu::always_inline]] inline void ThreadLabels::append(size_t key, const char* value, size_t size,
                                                        uint64_t stamp) noexcept {
    // Storing each word with release ordering, and loading it with acquire, replaces a sequence
    // lock's two fences. On x86-64 these are plain moves.
    constexpr auto kRelease = std::memory_order_release;
    Key& state = keys_[key];
    uint64_t previous = state.newest.load(std::memory_order_relaxed);
    uint64_t start = state.reserved.load(std::memory_order_relaxed);
    size_t whole = size / kWord;
    state.reserved.store(start + 3 + whole, std::memory_order_relaxed);
    std::atomic<uint64_t>* entry = &histories_[key][start % kWords];
    entry[0].store(stamp, kRelease);
    entry[1].store((start - previous) << 8 | size, kRelease);
    uint64_t rest = 0;
    if (whole == 0) {
        for (size_t i = size; i-- > 0;) rest = rest << 8 | static_cast<uint8_t>(value[i]);
    } else {
        for (size_t i = 0; i < whole; i++)
            entry[2 + i].store(load<uint64_t>(value + i * kWord), kRelease);
        // The word that ends with the NUL, without the bytes that are stored already.
        rest = load<uint64_t>(value + size + 1 - kWord) >> 8 * (kWord - 1 - size % kWord);
    }
    entry[2 + whole].store(rest, kRelease);
    state.newest.store(start, kRelease);
}

[[gnu::always_inline]] inline bool ThreadLabels::set_quickly(const char* key, const char* value,
                                                             uint64_t stamp) noexcept {
    size_t size = value != nullptr ? std::strlen(value) : 0;
    if (key == nullptr || size > kMaxValueSize) return false;
    for (size_t index = 0, count = key_count_.load(std::memory_order_relaxed); index < count;
         index++) {
        const Key& state = keys_[index];
        if (state.seen_at != key) continue;
        const char* name = state.name.data();
        if (!(state.size <= kWord ? ends_match<uint32_t>(name, key, state.size)
                                  : ends_match<uint64_t>(name, key, state.size)))
            return false;
        append(index, value, size, stamp);
        return true;
    }
    return false;
}

}  // namespace sonde::in_process
