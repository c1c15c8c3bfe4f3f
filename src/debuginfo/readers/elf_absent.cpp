// For a system that has neither libdw nor liblzma.
#include "debuginfo/readers/dwarf.hpp"
#include "debuginfo/readers/mini_debug_info.hpp"

namespace sonde::debuginfo {

void add_dwarf(const object::Elf& /*debug*/, const object::Elf* /*supplement*/,
               const std::string& /*folder*/, std::span<const uint64_t> /*addresses*/,
               profile::SymbolSet& set) {
    set.warnings.emplace_back("no lines, because only Sonde for Linux reads its debug info");
}

std::optional<object::Elf> read_mini_debug_info(const object::Elf& /*binary*/) {
    return std::nullopt;
}

}  // namespace sonde::debuginfo
