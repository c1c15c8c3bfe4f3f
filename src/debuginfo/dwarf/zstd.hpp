#pragma once

#include "object/object_file.hpp"

namespace sonde::debuginfo::dwarf {

/// For sections from `-gz=zstd`. Null on a system where Sonde is built without that library.
object::ObjectFile::Decompressor zstd_decompressor();

}  // namespace sonde::debuginfo::dwarf
