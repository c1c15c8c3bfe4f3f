#include "debuginfo/readers/pdb.hpp"

namespace sonde::debuginfo {

void add_pdb(const object::ObjectFile& /*file*/, const object::ObjectFile* /*binary*/,
             const object::SymbolTable& /*functions*/, std::span<const uint64_t> /*addresses*/,
             profile::SymbolSet& set) {
    set.warnings.emplace_back("reading its PDB needs a build of Sonde with -DSONDE_WITH_LLVM=ON");
}

}  // namespace sonde::debuginfo
