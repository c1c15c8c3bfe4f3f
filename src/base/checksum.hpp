#pragma once

#include "base/units.hpp"

namespace sonde {

/// The CRC-32 of gzip and of GNU debug links. Pass the earlier result to continue a run.
uint32_t checksum(Bytes bytes, uint32_t earlier = 0);

}  // namespace sonde
