#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "base/units.hpp"

namespace sonde::engines::local {

/// One thread's labels and their recent history. Only that thread sets them. Its signal handlers
/// read the present ones, and the worker reads those that held when perf_event took a sample.
/// Memory that is all zeros is an empty one, and stays untouched until it is needed.
class ThreadLabels {
public:
    static constexpr size_t kMaxKeys = 16;
    static constexpr size_t kMaxKeySize = 63;
    static constexpr size_t kMaxValueSize = 255;
    /// Room for all, packed as in trace/labels.hpp.
    using Packed = std::array<char, kMaxKeys*(kMaxKeySize + kMaxValueSize + 2)>;
    static constexpr uint64_t kPresent = UINT64_MAX;

    enum class Outcome : uint8_t { kSet, kBadKey, kLongValue, kTooManyKeys };
    /// A null or empty value removes the label. `stamp` must not go back.
    Outcome set(const char* key, const char* value, uint64_t stamp) noexcept;
    void clear(uint64_t stamp) noexcept;
    /// For another thread to use. Nobody may be reading.
    void reset() noexcept;

    /// Copies the present value to `room`, which takes the longest, and returns its size.
    /// Signal-safe.
    size_t get(const char* key, char* room) const noexcept;
    /// The labels that held at `stamp`; nothing if they have been overwritten. Signal-safe.
    std::optional<std::string_view> read(uint64_t stamp, Packed& room) const noexcept;

private:
    static constexpr size_t kWords = 1024;

    /// Positions count words from 1, and never wrap.
    struct Key {
        std::array<char, kMaxKeySize + 1> name;
        /// Where the newest finished entry starts; 0 for none. Its store releases that entry.
        std::atomic<uint64_t> newest;
        /// Where the entry being written ends. A reader checks it afterwards, as in a sequence
        /// lock.
        std::atomic<uint64_t> reserved;
    };
    /// Entries of a stamp, then the value's size and the distance back to the last entry, then the
    /// value.
    using History = std::array<std::atomic<uint64_t>, kWords>;

    void append(size_t key, const char* value, size_t size, uint64_t stamp) noexcept;
    /// Returns the size.
    std::optional<size_t> read_value(size_t key, uint64_t stamp, char* room) const noexcept;

    std::atomic<size_t> key_count_;
    std::array<Key, kMaxKeys> keys_;
    std::array<History, kMaxKeys> histories_;
};

}  // namespace sonde::engines::local
