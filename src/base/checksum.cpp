#include "base/checksum.hpp"

#define ZLIB_CONST
#include <zlib.h>

namespace sonde {

uint32_t checksum(Bytes bytes, uint32_t earlier) {
    // zlib takes a null pointer as a request for the initial value.
    if (bytes.empty()) return earlier;
    return static_cast<uint32_t>(crc32_z(earlier, bytes.data(), bytes.size()));
}

}  // namespace sonde
