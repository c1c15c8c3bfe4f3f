// What is read from Ruby's machine code, and known of its JITs'.
#include "runtimes/ruby/binary.hpp"
#include "unwind/aarch64/instruction.hpp"

namespace sonde::runtimes::ruby {
namespace {

using unwind::aarch64::Instruction;

struct Loads {
    /// Of each load from a constant distance.
    std::vector<uint32_t> offsets;
    /// The one bit that is then picked.
    std::optional<uint32_t> bit;
};

Loads read_loads(Bytes function) {
    Loads loads;
    for (size_t at = 0; at < function.size(); at += Instruction::kSize) {
        Instruction code = Instruction::at(function, at);
        if (code.is_return()) break;
        if (code.is(0x3fc00000, 0x39400000) && code.base() != unwind::Arm64::kRoles.stack_pointer)
            loads.offsets.push_back(code.bits(10, 12) << code.bits(30, 2));
        if (code.is(0x7f800000, 0x53000000) && code.bits(16, 6) == code.bits(10, 6))
            loads.bit = code.bits(16, 6);
    }
    return loads;
}

}  // namespace

std::optional<CollectorFields> Binary::read_collector(Bytes during_gc, Bytes gc_count) {
    // Each loads the VM, then the collector from that, and then its own field.
    Loads flags = read_loads(during_gc);
    Loads count = read_loads(gc_count);
    if (flags.offsets.size() < 3 || !flags.bit) return std::nullopt;
    return CollectorFields{flags.offsets.end()[-2], flags.offsets.back() + *flags.bit / 8,
                           *flags.bit % 8, count.offsets.empty() ? 0 : count.offsets.back()};
}

unwind::Recipe Binary::leave_jit_code(const tracking::AddressSpace& /*space*/,
                                      unwind::Frame /*frame*/) {
    // YJIT and ZJIT always keep frame records here.
    return unwind::Arm64::frame_pointer();
}

}  // namespace sonde::runtimes::ruby
