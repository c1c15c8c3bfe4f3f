#include <libdeflate.h>
#include <zstd.h>

#include "debuginfo/dwarf/decompressors.hpp"

namespace sonde::debuginfo::dwarf {
namespace {

Result<Buffer> from_zlib(Bytes compressed, uint64_t size) {
    // Deflate cannot do better, so a larger size is a lie that would only waste memory.
    constexpr uint64_t kBestRatio = 1032;
    std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> state(
        ::libdeflate_alloc_decompressor(), ::libdeflate_free_decompressor);
    Buffer bytes(size / kBestRatio <= compressed.size() ? size : 0);
    if (!state || bytes.size() != size ||
        ::libdeflate_zlib_decompress(state.get(), compressed.data(), compressed.size(),
                                     bytes.data(), size, nullptr) != LIBDEFLATE_SUCCESS)
        return fail("its compressed data is damaged");
    return bytes;
}

Result<Buffer> from_zstd(Bytes compressed, uint64_t size) {
    Buffer bytes(size);
    if (::ZSTD_decompress(bytes.data(), size, compressed.data(), compressed.size()) != size)
        return fail("its compressed data is damaged");
    return bytes;
}

}  // namespace

object::ObjectFile::Decompressors decompressors() { return {from_zlib, from_zstd}; }

}  // namespace sonde::debuginfo::dwarf
