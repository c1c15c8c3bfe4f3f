#include <zstd.h>

#include "debuginfo/dwarf/zstd.hpp"

namespace sonde::debuginfo::dwarf {

object::ObjectFile::Decompressor zstd_decompressor() {
    return [](Bytes compressed, uint64_t size) -> Result<Buffer> {
        Buffer bytes(size);
        if (::ZSTD_decompress(bytes.data(), size, compressed.data(), compressed.size()) != size)
            return fail("its compressed data is damaged");
        return bytes;
    };
}

}  // namespace sonde::debuginfo::dwarf
