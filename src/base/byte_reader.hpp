#pragma once

#include <algorithm>
#include <cstring>

#include "base/units.hpp"

namespace sonde {

/// Reads little-endian data that may be hostile. A read past the end gives zeros and makes `ok()`
/// false for good, so a parser checks once, after a run of reads. Signal-safe.
class ByteReader {
public:
    explicit ByteReader(Bytes bytes) noexcept : bytes_(bytes) {}

    bool ok() const noexcept { return ok_; }
    bool done() const noexcept { return remaining() == 0; }
    size_t position() const noexcept { return position_; }
    size_t remaining() const noexcept { return bytes_.size() - position_; }

    void fail() noexcept {
        ok_ = false;
        position_ = bytes_.size();
    }

    /// A number of `size` bytes, the highest first.
    uint64_t big_endian(size_t size) noexcept {
        uint64_t value = 0;
        for (uint8_t byte : take(size)) value = value << 8 | byte;
        return value;
    }

    void seek(uint64_t position) noexcept {
        if (!ok_ || position > bytes_.size()) return fail();
        position_ = position;
    }

    Bytes take(uint64_t size) noexcept {
        if (size > remaining()) {
            fail();
            return {};
        }
        position_ += size;
        return bytes_.subspan(position_ - size, size);
    }

    template <class T>
    T read() noexcept {
        T value{};
        if (Bytes bytes = take(sizeof value); !bytes.empty()) {
            std::memcpy(&value, bytes.data(), sizeof value);
        }
        return value;
    }

    uint64_t uleb() noexcept { return leb(false); }
    int64_t sleb() noexcept { return static_cast<int64_t>(leb(true)); }

    /// A length as `uleb`, then that many bytes.
    Bytes block() noexcept { return take(uleb()); }

    /// Text that a NUL ends.
    std::string_view c_string() noexcept {
        std::string_view rest = as_text(bytes_.subspan(position_));
        std::string_view text = rest.substr(0, rest.find('\0'));
        take(text.size() + 1);
        return ok_ ? text : std::string_view{};
    }

private:
    uint64_t leb(bool is_signed) noexcept {
        uint64_t value = 0;
        for (unsigned shift = 0; shift < 64 && !done(); shift += 7) {
            uint8_t byte = bytes_[position_++];
            value |= uint64_t{byte & 0x7fU} << shift;
            if ((byte & 0x80) != 0) continue;
            if (is_signed && (byte & 0x40) != 0 && shift < 57) value |= ~uint64_t{0} << (shift + 7);
            return value;
        }
        fail();
        return 0;
    }

    Bytes bytes_;
    size_t position_ = 0;
    bool ok_ = true;
};

/// The NUL-terminated text at `offset` in a string section; empty if there is none.
inline std::string_view string_at(Bytes table, uint64_t offset) noexcept {
    ByteReader reader(table);
    reader.seek(offset);
    return reader.c_string();
}

/// As `string_at`, and empty too if it is longer than `longest`, which bounds the search.
inline std::string_view name_at(Bytes table, uint64_t offset, size_t longest) noexcept {
    if (offset > table.size()) return {};
    return string_at(table.subspan(offset, std::min<size_t>(table.size() - offset, longest)), 0);
}

}  // namespace sonde
