// What is read from Ruby's machine code, and known of its JITs'.
#include "base/byte_reader.hpp"
#include "runtimes/ruby/binary.hpp"
#include "unwind/arch.hpp"

namespace sonde::runtimes::ruby {
namespace {

using unwind::Amd64;
using unwind::Location;

/// The operand of the next instruction that begins so.
template <class Number>
std::optional<uint32_t> take_operand(std::string_view& code, std::string_view opcode) {
    size_t at = code.find(opcode);
    if (at == std::string_view::npos || code.size() < at + opcode.size() + sizeof(Number))
        return std::nullopt;
    code.remove_prefix(at + opcode.size());
    auto operand = ByteReader(as_bytes(code)).read<Number>();
    code.remove_prefix(sizeof operand);
    return operand;
}

bool ends_with_indirect_call(Bytes code) {
    // FF, then a byte that says "call" and how the operand is given.
    for (size_t length = 2; length <= code.size(); length++) {
        Bytes call = code.last(length);
        unsigned mode = call[1] >> 6;
        bool has_index = mode != 3 && (call[1] & 7) == 4;
        size_t displacement = mode == 1 ? 1 : mode == 2 ? 4 : 0;
        if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 &&
            length == 2 + (has_index ? 1 : 0) + displacement)
            return true;
    }
    return false;
}

}  // namespace

std::optional<CollectorFields> Binary::read_collector(Bytes during_gc, Bytes gc_count) {
    constexpr std::string_view kLoadWord = "\x48\x8b\x80";  // mov N(%rax), %rax
    constexpr std::string_view kLoadByte = "\x0f\xb6\x40";  // movzbl N(%rax), %eax
    constexpr std::string_view kShift = "\xc0\xe8";         // shr $N, %al
    std::string_view code = as_text(during_gc);
    auto owner = take_operand<uint32_t>(code, kLoadWord);
    auto flags = take_operand<uint8_t>(code, kLoadByte);
    auto bit = take_operand<uint8_t>(code, kShift);
    if (!owner || !flags || !bit || *bit > 7) return std::nullopt;
    code = as_text(gc_count);
    // It loads the owner too, or calls a function for that.
    auto count = take_operand<uint32_t>(code, kLoadWord);
    if (count == owner) count = take_operand<uint32_t>(code, kLoadWord);
    return CollectorFields{*owner, *flags, *bit, count.value_or(0)};
}

bool Binary::is_return_from_jit(const tracking::AddressSpace& space, Address address) {
    constexpr uint64_t kLongestCall = 7;
    constexpr size_t kMostKept = 1 << 14;
    const tracking::Mapping* mapping = space.mapping_at(address);
    if (mapping == nullptr || mapping->module->description.path != path_ || !mapping->module->file)
        return false;
    if (follows_indirect_call_.size() == kMostKept) follows_indirect_call_.clear();
    auto [entry, added] = follows_indirect_call_.try_emplace(address - mapping->bias);
    if (added) {
        auto code =
            mapping->module->file->read({ImageAddress{entry->first - kLongestCall}, kLongestCall});
        entry->second = code && ends_with_indirect_call(*code);
    }
    return entry->second;
}

unwind::Recipe Binary::leave_jit_code(const tracking::AddressSpace& space, unwind::Frame frame) {
    Address stack = frame.registers().get(Amd64::kRoles.stack_pointer).value_or(0);
    auto returns_at = [&](Address slot) {
        return is_return_from_jit(space, frame.read(slot).value_or(0));
    };
    // ZJIT, and YJIT with --yjit-perf, keep a chain of frame pointers that leads back into Ruby.
    constexpr uint64_t kLargestFrame = 4 * kKiB;
    auto pointer = frame.registers().get(Amd64::kRoles.frame_pointer);
    auto is_linked = [&] {
        const tracking::Mapping* caller =
            space.mapping_at(frame.read(*pointer + kWord).value_or(0));
        return caller != nullptr &&
               (caller->module->description.kind == journal::ModuleKind::kAnonymous ||
                returns_at(*pointer + kWord));
    };
    constexpr uint32_t kUsual = 3;
    bool may_be_linked =
        !version_.starts_with("3.") || !returns_at(stack + uint64_t{kUsual} * kWord);
    if (may_be_linked && (!pointer || (*pointer - stack < kLargestFrame && is_linked()))) {
        unwind::Recipe recipe = Amd64::frame_pointer();
        // Otherwise the walker would take the next null for the end of the chain.
        recipe.basis = unwind::Recipe::Basis::kInstructions;
        return recipe;
    }
    // YJIT has pushed three registers, but for the moments in which it enters, leaves or compiles.
    // It reserves no other space, so each slot up to its return address holds a live register.
    // Going up from the top, no stale slot is ever looked at.
    constexpr uint32_t kMostPushed = 16;
    for (uint32_t pushed = 0; pushed <= kMostPushed; pushed++) {
        if (!returns_at(stack + uint64_t{pushed} * kWord)) continue;
        unwind::Recipe recipe = Amd64::frame_pointer();
        recipe.basis = unwind::Recipe::Basis::kInstructions;
        recipe.rule.cfa_register = Amd64::kRoles.stack_pointer;
        recipe.rule.cfa_value = static_cast<int32_t>((pushed + 1) * kWord);
        recipe.rule.registers[Amd64::kRoles.frame_pointer] = {};
        for (int saved : {3, 12, 13})
            recipe.rule.registers[saved] = {Location::Kind::kUndefined, 0};
        return recipe;
    }
    // Another library's, such as libffi's.
    return Amd64::frame_pointer();
}

}  // namespace sonde::runtimes::ruby
