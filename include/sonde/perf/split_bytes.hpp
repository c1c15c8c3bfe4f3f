#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <span>
#include <string>

namespace sonde::perf {

/// A view of bytes in a ring: one piece, or two where they cross its end.
struct SplitBytes {
    std::span<const uint8_t> first;
    std::span<const uint8_t> second;

    size_t size() const noexcept { return first.size() + second.size(); }

    /// Up to `count` bytes from `offset`.
    SplitBytes slice(size_t offset, size_t count = SIZE_MAX) const noexcept;

    /// Copies as many bytes from `offset` as there are and `into` takes. Returns their number.
    size_t copy_to(std::span<uint8_t> into, size_t offset = 0) const noexcept;

    /// The value at `offset`. Bytes past the end read as zero.
    template <class T>
    T load(size_t offset) const noexcept {
        T value{};
        if (offset < first.size() && sizeof value <= first.size() - offset) [[likely]] {
            std::memcpy(&value, first.data() + offset, sizeof value);
        } else {
            T part{};
            copy_to({reinterpret_cast<uint8_t*>(&part), sizeof part}, offset);
            value = part;
        }
        return value;
    }

    /// A copy.
    std::string text() const {
        std::string all(first.begin(), first.end());
        all.append(second.begin(), second.end());
        return all;
    }
};

/// A view of values in a ring. They are loaded one by one, since any may cross its end.
template <class T>
struct SplitArray {
    class Iterator {
    public:
        using iterator_category = std::input_iterator_tag;
        using iterator_concept = std::forward_iterator_tag;
        using value_type = T;
        using difference_type = std::ptrdiff_t;
        using reference = T;
        using pointer = void;

        Iterator() = default;
        Iterator(SplitBytes all, size_t offset) noexcept : bytes_(all), offset_(offset) {}
        T operator*() const noexcept { return bytes_.load<T>(offset_); }
        Iterator& operator++() noexcept {
            offset_ += sizeof(T);
            return *this;
        }
        Iterator operator++(int) noexcept {
            Iterator before = *this;
            ++*this;
            return before;
        }
        bool operator==(const Iterator& other) const noexcept { return offset_ == other.offset_; }

    private:
        SplitBytes bytes_;
        size_t offset_ = 0;
    };

    SplitBytes bytes;

    size_t size() const noexcept { return bytes.size() / sizeof(T); }
    bool empty() const noexcept { return size() == 0; }
    /// Zero past the end.
    T operator[](size_t index) const noexcept { return bytes.load<T>(index * sizeof(T)); }
    Iterator begin() const noexcept { return {bytes, 0}; }
    Iterator end() const noexcept { return {bytes, size() * sizeof(T)}; }
};

}  // namespace sonde::perf
