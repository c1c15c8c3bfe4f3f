#include "unwind/go/code.hpp"

#include "unwind/aarch64/instruction.hpp"
#include "unwind/arch.hpp"
#include "unwind/signal_return.hpp"
#include "unwind/x86_64/flow.hpp"
#include "unwind/x86_64/instruction.hpp"

namespace sonde::unwind::go {
namespace {

using Function = object::GoTable::Function;
using x86_64::Instruction;

constexpr Location kSavedFramePointer{Location::Kind::kAtOffset, -16};
constexpr uint16_t kStore = 0x89;
constexpr uint16_t kLoad = 0x8b;

/// Empty for a function outside the runtime.
std::string_view name_in_runtime(const Function& function) noexcept {
    constexpr std::string_view kPackage = "runtime.";
    return function.name.starts_with(kPackage) ? function.name.substr(kPackage.size()) : "";
}

/// A goroutine's stack begins with a made-up call from goexit. The others start a thread.
bool is_root(std::string_view name) noexcept {
    return name == "goexit" || name == "mstart" || name == "rt0_go";
}

/// A signal handler makes up the call of these two, from the interrupted instruction.
bool is_called_by_signal(std::string_view name) noexcept {
    return name == "asyncPreempt" || name == "sigpanic";
}

Recipe from_table(Rule rule) noexcept { return {.basis = Recipe::Basis::kTable, .rule = rule}; }

/// A function that has a frame saves rbp first in it, and then points rbp there. Go 1.20 and older
/// do both after making the frame, and undo them before they remove it.
Recipe plain_recipe(const Site& site, int32_t frame_size) noexcept {
    Recipe recipe = from_table(Amd64::rule_from(Amd64::kRoles.stack_pointer, frame_size + 8));
    if (frame_size == 0) return recipe;
    bool is_saved = true;
    recipe.has_frame_record = true;
    if (site.interrupted) {
        constexpr size_t kBefore = 8;
        std::array<uint8_t, kBefore + 4> buffer{};
        std::string_view code =
            as_text(site.code.read(ImageAddress{raw(site.address) - kBefore}, buffer));
        // The instructions are on rbp and [rsp + N], with one byte of N or with four.
        auto is_at = [&](size_t at, std::string_view bytes) {
            return at < code.size() && code.substr(at).starts_with(bytes);
        };
        bool saves = is_at(kBefore, "\x48\x89\x6c\x24") || is_at(kBefore, "\x48\x89\xac\x24");
        bool points = is_at(kBefore, "\x48\x8d\x6c\x24") || is_at(kBefore, "\x48\x8d\xac\x24") ||
                      is_at(kBefore, "\x48\x89\xe5");
        bool has_restored = is_at(kBefore - 5, "\x48\x8b\x6c\x24") || is_at(0, "\x48\x8b\xac\x24");
        is_saved = !saves;
        recipe.has_frame_record = !saves && !points && !has_restored;
    }
    if (is_saved) recipe.rule.registers[Amd64::kRoles.frame_pointer] = kSavedFramePointer;
    return recipe;
}

/// After its call of C code, asmcgocall loads the goroutine into rdi, or else the old stack pointer
/// into rsi. Returns the offset of the latter from rsp; the goroutine is in the next word.
std::optional<uint8_t> find_cgo_slot(const Site& site) noexcept {
    constexpr uint8_t kRsi = 6;
    constexpr uint8_t kRdi = 7;
    std::array<uint8_t, 24> buffer{};
    Bytes rest = site.code.read(ImageAddress{raw(site.address) + 1}, buffer);
    while (auto code = Instruction::decode(rest)) {
        if (code->opcode == kStore) break;
        if (code->opcode == kLoad && code->is_memory && code->rm == Instruction::kRsp &&
            (code->reg == kRsi || code->reg == kRdi))
            return static_cast<uint8_t>(code->displacement - (code->reg == kRdi ? 8 : 0));
        rest = rest.subspan(code->size);
    }
    return std::nullopt;
}

/// For a function that sets the stack pointer. `recipe` holds on the stack on which it was called.
Recipe switching_recipe(Recipe recipe, const Site& site, const Function& function) noexcept {
    using enum StackSwitch;
    std::string_view name = name_in_runtime(function);
    // A call back into Go can move the goroutine's stack, and then rbp points into the old one.
    if (auto slot =
            name == "asmcgocall" && !site.interrupted ? find_cgo_slot(site) : std::nullopt) {
        recipe.stack_switch = kCgoCall;
        recipe.cgo_slot = *slot;
        return recipe;
    }
    if (auto rule = x86_64::follow_from_entry(site, function.range); rule && !rule->is_root()) {
        if (rule->cfa_register == Amd64::kRoles.frame_pointer) recipe.stack_switch = kFramePointer;
        return recipe;
    }
    // The goroutine is set aside, and the thread works for the scheduler.
    if (name == "mcall") return from_table(Amd64::root().rule);
    recipe.stack_switch = name == "systemstack"  ? kSystemStack
                          : name == "asmcgocall" ? kAroundCgoCall
                          : name == "morestack"  ? kMoreStack
                                                 : kNone;
    return recipe.stack_switch != kNone ? recipe : Recipe{.basis = Recipe::Basis::kNone};
}

Recipe recipe_for(Amd64 /*arch*/, const Site& site, const Function& function,
                  int32_t frame_size) noexcept {
    std::string_view name = name_in_runtime(function);
    Recipe recipe = plain_recipe(site, frame_size);
    if (function.writes_stack_pointer) return switching_recipe(recipe, site, function);
    if (name == "schedule") recipe.stack_switch = StackSwitch::kScheduler;
    recipe.rule.signal_frame = is_called_by_signal(name);
    return recipe;
}

/// Whether x29 points to the frame of the interrupted function, which has one. It does not for an
/// instruction or two at either end.
bool has_linked_frame(const Site& site) noexcept {
    using Code = aarch64::Instruction;
    constexpr uint32_t kSave = 0xf81f83fd;         // stur x29, [sp, #-8]
    constexpr uint32_t kPoint = 0xd10023fd;        // sub x29, sp, #8
    constexpr uint32_t kRestore = 0xf85f83fd;      // ldur x29, [sp, #-8]
    constexpr uint32_t kRestoreBoth = 0xa97ffbfd;  // ldp x29, x30, [sp, #-8]
    std::array<uint8_t, 2 * Code::kSize> buffer{};
    Bytes code = site.code.read(ImageAddress{raw(site.address) - Code::kSize}, buffer);
    uint32_t last = Code::at(code, 0).word;
    uint32_t next = Code::at(code, Code::kSize).word;
    return next != kSave && next != kPoint && last != kRestore && last != kRestoreBoth;
}

bool has_called_through_register(const Site& site) noexcept {
    using Code = aarch64::Instruction;
    std::array<uint8_t, Code::kSize> buffer{};
    ImageAddress call{raw(site.address) + 1 - Code::kSize};
    return !site.interrupted && Code::at(site.code.read(call, buffer), 0).is_indirect_call();
}

/// For a function that sets the stack pointer. `recipe` holds on the stack on which it was called.
Recipe switching_recipe(Arm64 /*arch*/, Recipe recipe, const Site& site,
                        std::string_view name) noexcept {
    using enum StackSwitch;
    int32_t frame_size = recipe.rule.cfa_value;
    if (name == "mcall") return from_table(Arm64::root().rule);
    if (name == "morestack" && !site.interrupted) {
        recipe.stack_switch = kMoreStack;
    } else if (name == "systemstack" || name == "asmcgocall") {
        recipe.stack_switch = frame_size == 0                              ? kNone
                              : name == "systemstack" && !site.interrupted ? kSystemStack
                              : has_called_through_register(site)          ? kCgoCall
                                                                           : kAroundCgoCall;
        recipe.cgo_slot = 8;
    } else if (name == "nanotime1" || name == "walltime" || name == "vgetrandom1") {
        if (frame_size == 0 || (site.interrupted && !has_linked_frame(site))) return recipe;
        recipe.stack_switch = kFramePointer;
        recipe.rule.registers[Arm64::kRoles.frame_pointer] = {Location::Kind::kAtOffset,
                                                              -frame_size - 8};
    } else {
        return {.basis = Recipe::Basis::kNone};
    }
    return recipe;
}

/// A signal handler has made up the call, after pushing 16 bytes with the interrupted link
/// register. The function has then saved the interrupted instruction's address as its own.
Recipe interrupting_recipe(int32_t frame_size) noexcept {
    constexpr int32_t kPushed = 16;
    constexpr RegisterRoles kRoles = Arm64::kRoles;
    if (frame_size <= 0) return {.basis = Recipe::Basis::kNone};
    Recipe recipe = from_table(Arm64::leaf().rule);
    Rule& rule = recipe.rule;
    rule.signal_frame = true;
    rule.cfa_value = frame_size + kPushed;
    rule.return_register = kRoles.instruction_pointer;
    rule.registers[kRoles.instruction_pointer] = {Location::Kind::kAtOffset, -rule.cfa_value};
    rule.registers[kRoles.link_register] = {Location::Kind::kAtOffset, -kPushed};
    return recipe;
}

/// A function that has a frame saves the link register at its lowest address.
Recipe recipe_for(Arm64 arch, const Site& site, const Function& function,
                  int32_t frame_size) noexcept {
    std::string_view name = name_in_runtime(function);
    if (is_called_by_signal(name)) return interrupting_recipe(frame_size);
    Recipe recipe = from_table(Arm64::leaf().rule);
    recipe.rule.cfa_value = frame_size;
    if (frame_size != 0)
        recipe.rule.registers[Arm64::kRoles.link_register] = {Location::Kind::kAtOffset,
                                                              -frame_size};
    if (function.writes_stack_pointer) return switching_recipe(arch, recipe, site, name);
    if (name == "schedule") recipe.stack_switch = StackSwitch::kScheduler;
    return recipe;
}

}  // namespace

std::optional<Recipe> find_recipe(const object::GoTable& table, journal::Cpu cpu,
                                  const Site& site) noexcept {
    auto function = table.function_at(site.address);
    if (!function) return std::nullopt;
    return with_arch(cpu, [&]<class Arch>(Arch arch) -> std::optional<Recipe> {
        std::string_view name = name_in_runtime(*function);
        bool is_last_byte = !function->range.contains(ImageAddress{raw(site.address) + 1});
        if ((is_last_byte || name.starts_with("sigreturn")) && is_in_signal_return<Arch>(site))
            return Arch::signal_return();
        if (is_root(name)) return from_table(Arch::root().rule);
        // C code that Go's own linker has added is listed without frame sizes.
        auto frame_size = table.frame_size(*function, site.address);
        if (!frame_size || *frame_size > Location::kMaxValue) return std::nullopt;
        return recipe_for(arch, site, *function, *frame_size);
    });
}

std::optional<ImageAddress> find_skipped_caller(const object::GoTable& table,
                                                const CodeReader& code, ImageAddress callee,
                                                ImageAddress next) {
    constexpr uint64_t kLargestFunction = 64 * kKiB;
    Buffer buffer(Amd64::kCallSize);
    uint64_t call = raw(next) + 1 - Amd64::kCallSize;
    auto distance = Amd64::call_target(code.read(ImageAddress{call}, buffer));
    auto called = table.function_at(callee);
    auto caller = distance ? table.function_at(ImageAddress{call + *distance}) : std::nullopt;
    if (!called || !caller || caller->range.size > kLargestFunction) return std::nullopt;
    buffer.resize(caller->range.size);
    Bytes bytes = code.read(caller->range.start, buffer);
    std::optional<ImageAddress> found;
    for (uint64_t at = 0; auto instruction = Instruction::decode(bytes.subspan(at));) {
        at += instruction->size;
        uint64_t end = raw(caller->range.start) + at;
        auto target = instruction->is_call() ? instruction->distance() : std::nullopt;
        if (!target || ImageAddress{end + *target} != called->range.start) continue;
        // Of several calls, any may be the one, so only the function itself is certain.
        if (found) return caller->range.start;
        found = ImageAddress{end - 1};
    }
    return found;
}

}  // namespace sonde::unwind::go
