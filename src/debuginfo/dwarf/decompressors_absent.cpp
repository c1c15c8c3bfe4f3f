#include "debuginfo/dwarf/decompressors.hpp"

namespace sonde::debuginfo::dwarf {

object::ObjectFile::Decompressors decompressors() { return {}; }

}  // namespace sonde::debuginfo::dwarf
