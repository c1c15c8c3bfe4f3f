#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>

namespace sonde::perf {

/// A view of bytes in a ring: one piece, or two where they cross its end.
struct SplitBytes {
    std::span<const uint8_t> first;
    std::span<const uint8_t> second;

    size_t size() const noexcept { return first.size() + second.size(); }

    /// Up to `count` bytes from `offset`.
    SplitBytes slice(size_t offset, size_t count = SIZE_MAX) const noexcept {
        auto head = first.subspan(std::min(offset, first.size()));
        auto tail = second.subspan(std::min(offset - (first.size() - head.size()), second.size()));
        head = head.first(std::min(count, head.size()));
        tail = tail.first(std::min(count - head.size(), tail.size()));
        return head.empty() ? SplitBytes{tail, {}} : SplitBytes{head, tail};
    }

    /// The value at `offset`. Bytes past the end read as zero.
    template <class T>
    T load(size_t offset) const noexcept {
        T value{};
        if (offset < first.size() && sizeof value <= first.size() - offset) [[likely]] {
            std::memcpy(&value, first.data() + offset, sizeof value);
        } else {
            SplitBytes part = slice(offset, sizeof value);
            auto* out = reinterpret_cast<uint8_t*>(&value);
            std::ranges::copy(part.second, std::ranges::copy(part.first, out).out);
        }
        return value;
    }

    /// A copy of the text before the first NUL.
    std::string text() const {
        std::string all(first.begin(), first.end());
        all.append(second.begin(), second.end());
        all.resize(std::min(all.find('\0'), all.size()));
        return all;
    }
};

}  // namespace sonde::perf
