#pragma once

#include "debuginfo/dwarf/unit.hpp"

namespace sonde::debuginfo::dwarf {

/// Gives the qualified name of a class, union or enumeration.
using TypeNamer = std::function<std::string(const Entry& type)>;

/// The parameter list of a C++ function as a demangler spells it, such as "(char const*) const".
/// A type that cannot be read is "?".
std::string parameter_list(const Entry& function, const TypeNamer& name_of);

}  // namespace sonde::debuginfo::dwarf
