// For a system that has neither libdw nor liblzma.
#include "symbols/dwarf.hpp"
#include "symbols/mini_debug_info.hpp"

namespace sonde::symbols {

void add_dwarf(const object::Elf& /*debug*/, const object::Elf* /*supplement*/,
               const std::string& /*folder*/, std::span<const uint64_t> /*addresses*/,
               profile::SymbolSet& set) {
    set.warnings.emplace_back("no lines, because only Sonde for Linux reads its debug info");
}

std::optional<object::Elf> read_mini_debug_info(const object::Elf& /*binary*/) {
    return std::nullopt;
}

}  // namespace sonde::symbols
