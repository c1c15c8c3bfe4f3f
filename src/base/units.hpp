#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace sonde {

using Bytes = std::span<const uint8_t>;
using Buffer = std::vector<uint8_t>;

inline Bytes as_bytes(std::string_view text) {
    return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}
inline std::string_view as_text(Bytes bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;
constexpr uint64_t kGiB = 1024 * kMiB;

using Nanoseconds = int64_t;
constexpr Nanoseconds kMillisecond = 1'000'000;
constexpr Nanoseconds kSecond = 1000 * kMillisecond;

/// The time between samples at `rate` a second, which is positive.
constexpr Nanoseconds interval_of(double rate) {
    return static_cast<Nanoseconds>(2 * kSecond / rate + 1) / 2;
}
constexpr double rate_of(Nanoseconds interval) { return kSecond / static_cast<double>(interval); }

/// An address in a running process.
using Address = uint64_t;
/// A distance from the lowest address at which a binary is linked: the same in every process.
enum class ImageAddress : uint64_t {};
/// A position in a file.
enum class FileOffset : uint64_t {};

template <class Enum>
constexpr std::underlying_type_t<Enum> raw(Enum value) {
    return static_cast<std::underlying_type_t<Enum>>(value);
}

/// A stretch of a binary, such as one function.
struct ImageRange {
    ImageAddress start{};
    uint64_t size = 0;

    bool contains(ImageAddress address) const { return raw(address) - raw(start) < size; }
    bool operator==(const ImageRange&) const = default;
};

/// A row of a table.
using Index = uint32_t;
constexpr Index kNone = UINT32_MAX;

/// The index that the next row added to `table` will get.
template <class Table>
Index next_index(const Table& table) {
    return static_cast<Index>(table.size());
}

}  // namespace sonde
