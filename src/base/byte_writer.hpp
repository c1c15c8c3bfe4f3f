#pragma once

#include <cstring>

#include "base/units.hpp"

/// The inverses of ByteReader's reads.
namespace sonde {

inline void append(Buffer& out, Bytes bytes) { out.insert(out.end(), bytes.begin(), bytes.end()); }

template <class T>
void append_fixed(Buffer& out, const T& value) {
    out.resize(out.size() + sizeof value);
    std::memcpy(&out[out.size() - sizeof value], &value, sizeof value);
}

inline void append_uleb(Buffer& out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) out.push_back(static_cast<uint8_t>(value | 0x80));
    out.push_back(static_cast<uint8_t>(value));
}

inline void append_block(Buffer& out, Bytes bytes) {
    append_uleb(out, bytes.size());
    append(out, bytes);
}

}  // namespace sonde
