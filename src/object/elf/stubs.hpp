#pragma once

#include "object/elf/elf.hpp"

namespace sonde::object {

/// An entry of the PLT, and the slot of the global offset table that it jumps through.
struct Stub {
    ImageRange range;
    uint64_t slot = 0;
};

std::vector<Stub> find_stubs(Cpu cpu, const Section& section, Bytes code);

}  // namespace sonde::object
