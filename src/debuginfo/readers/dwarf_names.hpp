#pragma once

#include <elfutils/libdw.h>

#include "base/interned.hpp"

namespace sonde::debuginfo {

/// The names of DWARF's functions and files, each worked out once. 0 where there is none.
class DwarfNames {
public:
    explicit DwarfNames(StringTable& strings) : strings_(strings) {}

    /// Demangled, and qualified by its namespaces and classes.
    Index function(Dwarf_Die& die);
    /// The file in an attribute such as DW_AT_call_file, of `die` or of its declaration.
    Index file(Dwarf_Die& die, unsigned attribute);
    /// A file in the line table of `cu`.
    Index numbered_file(Dwarf_CU* cu, uint64_t number);

private:
    /// Made absolute where the unit allows.
    Index path(const char* name, Dwarf_Die& unit);
    StringTable& strings_;
    /// By the address of libdw's data, which is stable.
    HashMap<const void*, Index> functions_;
    HashMap<const char*, Index> paths_;
};

/// An attribute's text, from `die` or its declaration; empty if there is none.
std::string_view text_attribute(Dwarf_Die& die, unsigned attribute);

}  // namespace sonde::debuginfo
