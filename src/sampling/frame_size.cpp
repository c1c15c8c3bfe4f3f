#include "sampling/frame_size.hpp"

#include "base/byte_reader.hpp"

namespace sonde::sampling {
namespace {

using unwind::Amd64;

constexpr uint64_t kSlot = 8;
constexpr uint64_t kLargestFunction = 256 * kKiB;
/// The compiler may schedule other instructions among those of the prologue.
constexpr size_t kLongestPrologue = 96;

std::optional<ImageRange> function_in(const tracking::Mapping* mapping, Address address) {
    if (mapping == nullptr || mapping->module->elf() == nullptr) return std::nullopt;
    return mapping->module->load_image().function_at(ImageAddress{address - mapping->bias});
}

}  // namespace

std::optional<uint64_t> fixed_frame_size(Bytes code) {
    uint64_t size = 0;
    for (size_t at = 0; at + 3 < code.size(); at++) {
        // A 64-bit instruction: a REX.W prefix, an opcode, and a ModRM byte that names rsp.
        uint8_t opcode = code[at + 1];
        uint8_t operands = code[at + 2];
        if ((code[at] & 0xfb) != 0x48 || (operands & 0xc7) != 0xc4) continue;
        // With rsp as the target: sub, mov or cmp with a register. A cmp belongs to a loop of stack
        // probes.
        if (opcode == 0x29 || opcode == 0x89 || opcode == 0x39) return std::nullopt;
        if (opcode != 0x81 && opcode != 0x83) continue;
        ByteReader reader(code.subspan(at + 3));
        int64_t amount = opcode == 0x83 ? int64_t{reader.read<int8_t>()} : reader.read<int32_t>();
        constexpr uint8_t kAdd = 0xc4;
        constexpr uint8_t kAnd = 0xe4;
        constexpr uint8_t kSubtract = 0xec;
        if (operands == kAnd) return std::nullopt;
        int64_t growth = operands == kSubtract ? amount : operands == kAdd ? -amount : 0;
        // After the prologue, growth by one slot only aligns a call's arguments, and `sub $-128` is
        // an epilogue.
        bool is_in_prologue = at < kLongestPrologue && size % (4 * kKiB) == 0;
        if (growth > 0 && is_in_prologue) size += static_cast<uint64_t>(growth);
        if (growth > int64_t{kSlot} && !is_in_prologue) return std::nullopt;
    }
    return size;
}

bool FrameSizes::may_call(Address address, Address entry) const {
    constexpr uint64_t kCallSize = 5;
    const tracking::Mapping* mapping = space_.mapping_at(address - 1);
    if (!function_in(mapping, address - 1)) return false;
    const object::Elf& elf = *mapping->module->elf();
    ImageAddress start{address - kCallSize - mapping->bias};
    auto code = elf.read({start, kCallSize});
    auto distance = code ? Amd64::call_target(*code) : std::nullopt;
    // An indirect call can lead anywhere, and so can a call to a PLT stub.
    if (!distance) return true;
    ImageAddress target{raw(start) + static_cast<uint64_t>(*distance)};
    const object::Section* section = elf.code_section_at(target);
    return raw(target) + mapping->bias == entry ||
           (section != nullptr && section->name.starts_with(".plt"));
}

void FrameSizes::before_step(Address address, const unwind::Frame& frame,
                             const unwind::Recipe& recipe) {
    const unwind::Rule& rule = recipe.rule;
    constexpr unwind::RegisterRoles kRoles = Amd64::kRoles;
    if (unwind::kNativeCpu != journal::Cpu::kAmd64 ||
        recipe.basis != unwind::Recipe::Basis::kTable || rule.cfa != unwind::Rule::Cfa::kRegister ||
        rule.cfa_register != kRoles.frame_pointer || rule.cfa_value != 2 * kSlot ||
        frame.registers().get(kRoles.frame_pointer))
        return;
    const tracking::Mapping* mapping = space_.mapping_at(address);
    auto function = function_in(mapping, address);
    if (!function || function->size > kLargestFunction) return;
    auto code = mapping->module->file->read(*function);
    // A cold part that the compiler has split off from its function has no prologue.
    constexpr std::string_view kSetFramePointer = "\x48\x89\xe5";
    if (!code ||
        as_text(*code).substr(0, kLongestPrologue).find(kSetFramePointer) == std::string_view::npos)
        return;
    auto size = fixed_frame_size(*code);
    auto stack = frame.registers().get(kRoles.stack_pointer);
    if (!size || !stack) return;
    int64_t pushed = 2 * kSlot;
    for (unwind::Location saved : rule.registers) {
        if (saved.kind() == unwind::Location::Kind::kAtOffset)
            pushed = std::max<int64_t>(pushed, -saved.value());
    }
    // Clang aligns a frame by pushing a register that it does not restore.
    constexpr uint64_t kAlignment = 2 * kSlot;
    Address caller_stack =
        *stack + (static_cast<uint64_t>(pushed) + *size + kSlot) / kAlignment * kAlignment;
    unwind::Frame reader = frame;
    if (may_call(reader.read(caller_stack - kSlot).value_or(0),
                 mapping->bias + raw(function->start)))
        frame_pointer_ = caller_stack - 2 * kSlot;
}

}  // namespace sonde::sampling
