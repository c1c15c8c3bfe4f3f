#pragma once

#include "base/units.hpp"

namespace sonde {

/// One part of a scattered read of another process's memory.
struct MemoryPiece {
    Address start = 0;
    /// Receives the bytes, and gives their number.
    std::span<uint8_t> buffer;
};

}  // namespace sonde
