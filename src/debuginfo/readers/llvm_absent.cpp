#include "debuginfo/readers/llvm.hpp"

namespace sonde::debuginfo {
namespace {

Error needs_llvm(std::string_view what) {
    return fail("{} needs Sonde for Linux, built with -DSONDE_WITH_LLVM=ON", what);
}

}  // namespace

void add_dwarf_by_llvm(const DwarfImage& /*image*/, std::span<const uint64_t> /*addresses*/,
                       profile::SymbolSet& set) {
    set.warnings.push_back(needs_llvm("reading its debug info").message);
}

Result<std::vector<Instruction>> decode_instructions(journal::Cpu /*cpu*/, Bytes /*code*/,
                                                     ImageAddress /*start*/) {
    return needs_llvm("disassembling");
}

}  // namespace sonde::debuginfo
