#pragma once

#include "object/elf/elf.hpp"

namespace sonde::object {

/// A copy in memory of the sections that name a binary's functions, which still serves after the
/// file has been overwritten in place. Nothing if they are large, or the file has changed already.
std::optional<Elf> copy_name_tables(const Elf& elf);

}  // namespace sonde::object
