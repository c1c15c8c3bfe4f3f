#pragma once

#include <vector>

#include "base/units.hpp"

namespace sonde::unwind {

/// A row of __unwind_info, as <mach-o/compact_unwind_encoding.h> describes it. It holds until the
/// next, which may be many functions later, and only between a prologue and an epilogue.
struct CompactEntry {
    uint32_t start = 0;
    /// 0 where nothing is known.
    uint32_t encoding = 0;

    uint32_t mode() const { return encoding >> 24 & 0xf; }
    uint32_t bits(int first, int count) const { return encoding >> first & ((1U << count) - 1); }
};

/// Sorted. The section may be hostile.
std::vector<CompactEntry> parse_compact_unwind(Bytes section);

}  // namespace sonde::unwind
