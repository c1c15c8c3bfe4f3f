#include "unwind/x86_64/arch.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"
#include "unwind/x86_64/flow.hpp"
#include "unwind/x86_64/instruction.hpp"

namespace sonde::unwind {
namespace {

using Basis = Recipe::Basis;
constexpr size_t kAbsent = std::string_view::npos;

constexpr std::string_view kEndBranch = "\xf3\x0f\x1e\xfa";
constexpr std::string_view kReturn = "\xc3";
constexpr std::string_view kJump = "\xe9";
constexpr std::string_view kPushNumber = "\x68";
constexpr std::string_view kPushFromMemory = "\xff\x35";

/// `bytes` lie on the stack above the return address's slot.
Recipe after_pushing(int32_t bytes) noexcept {
    return {Basis::kInstructions, Amd64::rule_from(Amd64::kRoles.stack_pointer, 8 + bytes)};
}

bool has_at(std::string_view code, uint64_t offset, std::string_view bytes) noexcept {
    return offset <= code.size() && code.substr(offset).starts_with(bytes);
}

Recipe infer_in_stub(std::string_view code, uint64_t offset) noexcept {
    // The first entry pushes arguments for the loader, differently in each linker.
    if (code.substr(0, 8).find(kPushFromMemory) != kAbsent) return {.basis = Basis::kNone};
    bool has_pushed = has_at(code, offset - 5, kPushNumber) && has_at(code, offset, kJump);
    return after_pushing(has_pushed ? 8 : 0);
}

class HeldCode final : public CodeReader {
public:
    explicit HeldCode(Bytes bytes) noexcept : bytes_(bytes) {}
    Bytes read(ImageAddress start, std::span<uint8_t> buffer) const override {
        Bytes rest = bytes_.subspan(std::min<uint64_t>(raw(start), bytes_.size()));
        return rest.first(std::min(rest.size(), buffer.size()));
    }

private:
    Bytes bytes_;
};

/// The way to a return does not depend on the guess, so that is tried first.
std::optional<Rule> follow_in_guessed(const Site& site, ImageRange function) noexcept {
    if (auto rule = x86_64::follow_to_return(site)) return rule;
    auto rule = x86_64::follow_from_entry(site, function);
    // The stack is aligned at a call, unless the compiler knew that the callee would not mind.
    if (!rule || rule->is_root() || site.interrupted || rule->cfa_value % 16 == 0) return rule;
    auto other = x86_64::follow_to_return(site, function);
    return other && other->cfa_value == rule->cfa_value ? other : std::nullopt;
}

}  // namespace

bool Amd64::installs_handlers(const Rule& rule) noexcept {
    // No other function saves rax and rdx, which carry the exception to its handler.
    return rule.registers[0].kind() == Location::Kind::kAtOffset &&
           rule.registers[1].kind() == Location::Kind::kAtOffset;
}

std::optional<int64_t> Amd64::call_target(Bytes code) noexcept {
    ByteReader reader(code);
    bool is_call = reader.read<uint8_t>() == 0xe8;
    int64_t distance = reader.read<int32_t>();
    return is_call && reader.ok()
               ? std::optional(static_cast<int64_t>(reader.position()) + distance)
               : std::nullopt;
}

bool Amd64::is_empty_function(Bytes code) noexcept {
    std::string_view rest = as_text(code);
    if (rest.starts_with(kEndBranch)) rest.remove_prefix(kEndBranch.size());
    return has_at(rest, rest.find_first_not_of('\x90'), kReturn);
}

bool Amd64::ends_in_call(Bytes code) noexcept {
    for (size_t size = 2; size <= code.size(); size++) {
        auto last = x86_64::Instruction::decode(code.last(size));
        if (last && last->size == size && last->is_call()) return true;
    }
    return false;
}

bool Amd64::is_signal_return(Bytes code) noexcept {
    // mov rax, 15; syscall
    return as_text(code).starts_with(std::string_view("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9));
}

bool Amd64::is_fiber_exit(Bytes code) noexcept {
    // glibc's makecontext: mov rsp, rbx; mov rdi, [rsp]. Boost.Context: xor rdi, rdi; call _exit.
    return as_text(code).starts_with("\x48\x89\xdc\x48\x8b\x3c\x24") ||
           as_text(code).starts_with("\x48\x31\xff\xe8");
}

Recipe Amd64::signal_return() noexcept {
    // The stack holds a ucontext_t, which has the registers with these numbers from this offset on.
    constexpr std::array<uint8_t, 17> kOrder{8, 9, 10, 11, 12, 13, 14, 15, 5,
                                             4, 6, 3,  1,  0,  2,  7,  16};
    int32_t offset = 40;
    Recipe recipe{Basis::kTable, rule_from(kRoles.stack_pointer, 0)};
    recipe.rule.signal_frame = true;
    for (uint8_t number : kOrder) {
        recipe.rule.registers[number] = {Location::Kind::kAtOffset, offset};
        offset += 8;
    }
    return recipe;
}

Rule Amd64::rule_from(uint8_t base, int32_t offset) noexcept {
    Rule rule{.cfa = Rule::Cfa::kRegister,
              .cfa_register = base,
              .return_register = kRoles.instruction_pointer,
              .cfa_value = offset};
    rule.registers[rule.return_register] = {Location::Kind::kAtOffset, -8};
    return rule;
}

Recipe Amd64::frame_pointer() noexcept {
    Recipe recipe{Basis::kFramePointer, rule_from(kRoles.frame_pointer, 16)};
    recipe.rule.registers[kRoles.frame_pointer] = {Location::Kind::kAtOffset, -16};
    return recipe;
}

Recipe Amd64::root() noexcept {
    Recipe recipe = after_pushing(0);
    recipe.rule.registers[recipe.rule.return_register] = {Location::Kind::kUndefined, 0};
    return recipe;
}

Recipe Amd64::infer(const BareCode& bare) noexcept {
    if (bare.kind == BareCode::Kind::kStubs) return infer_in_stub(as_text(bare.bytes), bare.offset);
    HeldCode code(bare.bytes);
    ImageRange function{{}, bare.kind == BareCode::Kind::kFunction ? bare.bytes.size() : 0};
    return infer({code, ImageAddress{bare.offset}, bare.interrupted}, function, false);
}

Recipe Amd64::infer(const Site& site, ImageRange function, bool is_guessed) noexcept {
    auto rule =
        is_guessed ? follow_in_guessed(site, function) : x86_64::follow_from_entry(site, function);
    if (!rule && !is_guessed) rule = x86_64::follow_to_return(site, function);
    return rule ? Recipe{Basis::kInstructions, *rule} : frame_pointer();
}

}  // namespace sonde::unwind
