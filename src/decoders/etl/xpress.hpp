#pragma once

#include "base/units.hpp"

namespace sonde::etl {

/// Expands MS-XCA's "plain LZ77" until `into` is full. Returns how much it could fill before
/// `packed` ended or stopped making sense.
size_t expand_xpress(Bytes packed, std::span<uint8_t> into);

}  // namespace sonde::etl
