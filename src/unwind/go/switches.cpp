// Signal-safe: no lock, allocation or system call.
#include "unwind/go/switches.hpp"

namespace sonde::unwind::go {
namespace {

bool is_arm64(RegisterRoles roles) noexcept { return roles.link_register < kMaxRegisters; }

/// It points to the `g` of the stack that is in use. On x86-64 that is so since Go 1.17.
uint8_t g_register(RegisterRoles roles) noexcept { return is_arm64(roles) ? 28 : 14; }

// Offsets in the runtime's `g`, which describes one stack. They are the same in all releases.
constexpr uint64_t kStackLow = 0;
constexpr uint64_t kStackHigh = 8;
constexpr uint64_t kThread = 48;
constexpr uint64_t kSavedSp = 56;
constexpr uint64_t kSavedPc = 64;
/// In older releases this word is null, and the link register is in the next.
constexpr uint64_t kSavedLink = 88;

/// The goroutine that the thread is running; 0 if it has none, and nothing if that cannot be told.
std::optional<Address> find_goroutine(RegisterRoles roles, Frame& frame) noexcept {
    auto own = frame.registers().get(g_register(roles));
    auto thread = own ? frame.read(*own + kThread) : std::nullopt;
    auto belongs = [&](std::optional<Address> g) {
        return g.value_or(0) != 0 && frame.read(*g + kThread) == thread;
    };
    // The runtime's `m` starts with its g0.
    if (!thread || !belongs(frame.read(*thread))) return std::nullopt;
    // Its `curg` is at the first offset since Go 1.25. Before, that held a function.
    for (uint64_t offset : {184, 192}) {
        if (auto g = frame.read(*thread + offset); belongs(g)) return g;
    }
    return 0;
}

/// The stack pointer with which the function was running before it switched stacks.
std::optional<Address> find_earlier_sp(const Recipe& recipe, RegisterRoles roles,
                                       Frame& frame) noexcept {
    const Registers& registers = frame.registers();
    Address sp = registers.get(roles.stack_pointer).value_or(0);
    if (recipe.stack_switch == StackSwitch::kFramePointer) {
        auto fp = registers.get(roles.frame_pointer);
        if (!fp) return fp;
        return is_arm64(roles) ? *fp + 8 : *fp + 16 - static_cast<uint64_t>(recipe.rule.cfa_value);
    }
    if (recipe.stack_switch == StackSwitch::kCgoCall) {
        // The depth in the goroutine's stack, or without a goroutine the stack pointer itself.
        auto saved = frame.read(sp + recipe.cgo_slot);
        auto goroutine = frame.read(sp + recipe.cgo_slot + (is_arm64(roles) ? -8 : 8));
        if (goroutine == 0) return saved;
        auto high = goroutine && saved ? frame.read(*goroutine + kStackHigh) : std::nullopt;
        return high ? std::optional(*high - *saved) : high;
    }
    Address goroutine = find_goroutine(roles, frame).value_or(0);
    // asmcgocall may also have been called on g0.
    if (goroutine == 0 || (recipe.stack_switch == StackSwitch::kAroundCgoCall &&
                           registers.get(g_register(roles)) != goroutine))
        return std::nullopt;
    bool has_returned =
        frame.read(goroutine + kStackLow) <= sp && sp < frame.read(goroutine + kStackHigh);
    return has_returned ? sp : frame.read(goroutine + kSavedSp);
}

/// morestack has saved where its caller is to resume, and the runtime keeps that up to date while
/// it moves the stack.
std::optional<WalkEnd> leave_more_stack(RegisterRoles roles, Frame& frame,
                                        Registers& caller) noexcept {
    auto goroutine = find_goroutine(roles, frame);
    if (goroutine == 0) return WalkEnd::kRoot;
    auto pc = goroutine ? frame.read(*goroutine + kSavedPc) : std::nullopt;
    if (!pc) return WalkEnd::kOtherStack;
    caller = {};
    caller.instruction = *pc;
    caller.set(roles.stack_pointer, frame.read(*goroutine + kSavedSp));
    caller.set(g_register(roles), goroutine);
    if (!is_arm64(roles)) return std::nullopt;
    auto link = frame.read(*goroutine + kSavedLink);
    caller.set(roles.link_register, link == 0 ? frame.read(*goroutine + kSavedLink + 8) : link);
    return std::nullopt;
}

}  // namespace

std::optional<WalkEnd> Switches::step(const Recipe& recipe, RegisterRoles roles, const Frame& frame,
                                      Registers& caller) noexcept {
    Frame reader = frame;
    if (recipe.stack_switch == StackSwitch::kScheduler) {
        is_in_scheduler_ = true;
        return step_exactly(recipe, roles, reader, caller);
    }
    if (recipe.stack_switch == StackSwitch::kMoreStack)
        return is_in_scheduler_ ? WalkEnd::kRoot : leave_more_stack(roles, reader, caller);
    auto sp = find_earlier_sp(recipe, roles, reader);
    if (!sp) return WalkEnd::kOtherStack;
    Registers earlier = frame.registers();
    earlier.set(roles.stack_pointer, sp);
    Frame switched = frame.with(earlier);
    auto end = step_exactly(recipe, roles, switched, caller);
    return end == WalkEnd::kStackCopy ? WalkEnd::kOtherStack : end;
}

}  // namespace sonde::unwind::go
