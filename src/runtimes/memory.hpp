#pragma once

#include <cstring>

#include "base/memory_piece.hpp"

namespace sonde::runtimes {

constexpr uint32_t kWord = sizeof(uint64_t);

/// A copy of a structure. What lies beyond it reads as 0.
struct Fields {
    Buffer bytes;

    template <class Number = uint64_t>
    Number at(uint64_t offset) const {
        Number value = 0;
        if (offset < bytes.size() && bytes.size() - offset >= sizeof value)
            std::memcpy(&value, &bytes[offset], sizeof value);
        return value;
    }
    /// Makes it ready to receive `size` bytes from `start`.
    MemoryPiece from(Address start, size_t size) {
        bytes.resize(size);
        return {start, bytes};
    }
};

/// The memory of the process that a runtime is in: a live process, or a recording of one.
class Memory {
public:
    virtual ~Memory() = default;
    /// False unless all could be read.
    virtual bool read(std::span<const MemoryPiece> pieces) = 0;

    /// Empty if it cannot be read.
    Fields fields(Address start, size_t size) {
        Fields copy;
        return is_pointer(start) && read(std::array{copy.from(start, size)}) ? copy : Fields();
    }
    /// 0 if it cannot be read.
    uint64_t word(Address start) { return fields(start, kWord).at(0); }

    static bool is_pointer(uint64_t value) { return value >= 4 * kKiB && value >> 56 == 0; }
};

}  // namespace sonde::runtimes
