#pragma once

#include "object/foreign.hpp"
#include "profile/symbol_set.hpp"

/// What LLVM does for us. It trusts its input more than it should, so isolate these. In a build
/// without it, each says so in a warning or an error.
namespace sonde::debuginfo {

/// A part of a file that holds DWARF.
struct DwarfImage {
    const object::Source& source;
    FileOffset start{};
    uint64_t size = 0;
    uint64_t image_base = 0;
    /// The .dwp file, if it has one.
    const object::Source* package = nullptr;
};

/// As `add_dwarf`, for what libdw cannot read: Mach-O, PE, and ELF with a .dwp file.
void add_dwarf_by_llvm(const DwarfImage& image, std::span<const uint64_t> addresses,
                       profile::SymbolSet& set);

struct Instruction {
    size_t offset = 0;
    std::string text;
};
/// x86 in Intel's syntax, and arm64. Bytes that are no instruction read `.byte`.
Result<std::vector<Instruction>> decode_instructions(journal::Cpu cpu, Bytes code,
                                                     ImageAddress start);
/// The same, in an IsolatedJob.
Result<std::vector<Instruction>> disassemble(journal::Cpu cpu, Bytes code, ImageAddress start);

}  // namespace sonde::debuginfo
