#include "debuginfo/dwarf/zstd.hpp"

namespace sonde::debuginfo::dwarf {

object::ObjectFile::Decompressor zstd_decompressor() { return nullptr; }

}  // namespace sonde::debuginfo::dwarf
