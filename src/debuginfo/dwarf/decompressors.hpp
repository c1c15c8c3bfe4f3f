#pragma once

#include "object/object_file.hpp"

namespace sonde::debuginfo::dwarf {

/// For compressed sections. They are null on a system where Sonde is built without their libraries.
object::ObjectFile::Decompressors decompressors();

}  // namespace sonde::debuginfo::dwarf
