#pragma once

#include "base/error.hpp"
#include "journal/binary.hpp"

/// Disassembly, by LLVM. A build without LLVM gives an error.
namespace sonde::debuginfo {

struct Instruction {
    size_t offset = 0;
    std::string text;
};
/// x86 in Intel's syntax, and arm64. Bytes that are no instruction read `.byte`.
Result<std::vector<Instruction>> decode_instructions(journal::Cpu cpu, Bytes code,
                                                     ImageAddress start);
/// The same, in an IsolatedJob.
Result<std::vector<Instruction>> disassemble(journal::Cpu cpu, Bytes code, ImageAddress start);

struct CodePiece {
    ImageAddress start{};
    Buffer bytes;
};
/// The instructions of each piece, all in one IsolatedJob.
Result<std::vector<std::vector<Instruction>>> disassemble(journal::Cpu cpu,
                                                          std::span<const CodePiece> pieces);

}  // namespace sonde::debuginfo
