#include "debuginfo/readers/llvm.hpp"

namespace sonde::debuginfo {

Result<std::vector<Instruction>> decode_instructions(journal::Cpu /*cpu*/, Bytes /*code*/,
                                                     ImageAddress /*start*/) {
    return fail("disassembling needs Sonde for Linux, built with -DSONDE_WITH_LLVM=ON");
}

}  // namespace sonde::debuginfo
