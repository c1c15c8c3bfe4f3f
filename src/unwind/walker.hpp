#pragma once

#include <utility>

#include "unwind/frame_pointer.hpp"
#include "unwind/go/switches.hpp"
#include "unwind/rule_cache.hpp"

namespace sonde::unwind {

/// The code of one process. `find` is told whether an address starts an instruction, or lies
/// inside a call. `version` changes whenever an answer of `find` may have.
template <class Modules>
concept ModuleSet = requires(Modules& modules, Address address) {
    { modules.find(address, true) } -> std::same_as<Recipe>;
    { modules.version() } -> std::same_as<uint64_t>;
};

struct Walk {
    size_t frame_count = 0;
    WalkEnd end = WalkEnd::kRoot;
};

namespace detail {

/// Out of line, so that its large temporaries do not crowd the loop's registers.
template <class Arch, ModuleSet Modules>
[[gnu::noinline]] void learn(RuleCache::Entry& entry, Modules& modules, Address address,
                             bool interrupted) {
    entry.step = Step::from(modules.find(address, interrupted), Arch::kRoles);
    entry.address = address;
    entry.version = modules.version();
}

/// Follows only the stack and frame pointers. Gives up at the first frame that needs more.
template <class Arch, StackReader Stack, ModuleSet Modules>
std::optional<Walk> walk_fast(const Registers& registers, const Stack& shared_stack,
                              Modules& modules, RuleCache& cache, std::span<Address> frames) {
    auto initial_sp = registers.get(Arch::kRoles.stack_pointer);
    auto initial_fp = registers.get(Arch::kRoles.frame_pointer);
    if (!initial_sp || !initial_fp) return std::nullopt;
    // A local copy stays in registers: the stores to `frames` could alias the caller's.
    const Stack stack = shared_stack;
    const uint64_t version = modules.version();
    Address sp = *initial_sp;
    Address fp = *initial_fp;
    Address address = registers.instruction;
    RuleCache::Entry before_leaf{.caller = &cache.entry(address)};
    RuleCache::Entry* entry = &before_leaf;
    for (size_t count = 0; count < frames.size();) {
        RuleCache::Entry* callee = std::exchange(entry, entry->caller);
        if (!entry->holds(address, version)) [[unlikely]] {
            entry = callee->caller = &cache.entry(address);
            if (!entry->holds(address, version)) learn<Arch>(*entry, modules, address, count == 0);
        }
        const Step& step = entry->step;
        frames[count++] = address;
        Address base = sp;
        if (step.kind != Step::Kind::kFromStackPointer) {
            if (step.kind == Step::Kind::kRoot) return Walk{count, WalkEnd::kRoot};
            if (step.kind == Step::Kind::kNeedsWholeRule) return std::nullopt;
            if constexpr (Arch::kRoles.link_register < kMaxRegisters) {
                if (step.kind == Step::Kind::kFromLinkRegister) {
                    auto link = registers.get(Arch::kRoles.link_register);
                    if (count != 1 || !link || step.frame_slot != Step::kUnsaved || step.cfa < 0)
                        return std::nullopt;
                    sp += static_cast<uint64_t>(step.cfa);
                    address = (*link & Arch::kRoles.address_mask) - 1;
                    continue;
                }
            }
            base = fp;
        }
        Address cfa = base + static_cast<uint64_t>(step.cfa);
        if (cfa <= sp) [[unlikely]]
            return std::nullopt;
        uint64_t return_address = 0;
        if (!stack.read(base + static_cast<uint64_t>(step.return_slot), return_address))
            [[unlikely]] {
            // The exact walk tells the other causes apart.
            if (cfa - sp > kPlausibleStack) return std::nullopt;
            return Walk{count, WalkEnd::kStackCopy};
        }
        if (step.frame_slot != Step::kUnsaved &&
            !stack.read(base + static_cast<uint64_t>(step.frame_slot), fp)) [[unlikely]] {
            return std::nullopt;
        }
        sp = cfa;
        address = (return_address & Arch::kRoles.address_mask) - 1;
    }
    return std::nullopt;
}

/// For a return address that is in no code, since part of its signature may still be on it.
template <class Arch, ModuleSet Modules>
void try_narrower_addresses(Address& address, Modules& modules, Recipe& recipe) {
    for (int bits : Arch::kNarrowerAddresses) {
        Address narrow = address & ((uint64_t{1} << bits) - 1);
        if (narrow == address) continue;
        recipe = modules.find(narrow, false);
        if (recipe.basis == Recipe::Basis::kUnmapped) continue;
        address = narrow;
        return;
    }
}

/// Whether the caller is on another stack, as it can be for a signal handler or in Go's runtime.
inline bool changes_stacks(const Recipe& recipe, const Registers& callee, const Registers& caller,
                           RegisterRoles roles) noexcept {
    constexpr uint64_t kLargestSignalFrame = 16 * kKiB;
    uint64_t growth =
        caller.get(roles.stack_pointer).value_or(0) - callee.get(roles.stack_pointer).value_or(0);
    return (recipe.rule.signal_frame || recipe.stack_switch != StackSwitch::kNone) &&
           growth > kLargestSignalFrame;
}

}  // namespace detail

/// As `walk`, with no cache, and recovering every register of every frame. If `modules` has
/// `before_step`, that sees each frame and may change how it is left.
template <class Arch, StackReader Stack, ModuleSet Modules>
Walk walk_exactly(Registers registers, const Stack& stack, Modules& modules,
                  std::span<Address> frames) {
    using Basis = Recipe::Basis;
    constexpr RegisterRoles kRoles = Arch::kRoles;
    constexpr bool kHasLinkRegister = kRoles.link_register < kMaxRegisters;
    bool interrupted = true;
    Basis callee = Basis::kTable;
    // The callee had no table, and was left through the frame pointer.
    bool is_in_chain = false;
    bool has_changed_stacks = false;
    go::Switches switches;
    for (size_t count = 0;;) {
        // A call that never returns can be a function's last instruction, so look inside the call.
        Address address = registers.instruction - (interrupted ? 0 : 1);
        Recipe recipe = modules.find(address, interrupted);
        if constexpr (kHasLinkRegister) {
            if (recipe.basis == Basis::kUnmapped && !interrupted) {
                detail::try_narrower_addresses<Arch>(address, modules, recipe);
                registers.instruction = address + 1;
            }
            if (callee == Basis::kFramePointer) Arch::start_from_frame_pointer(recipe);
        }
        if (recipe.basis == Basis::kUnmapped && count > 0) {
            return {count,
                    callee == Basis::kTable ? WalkEnd::kUnmappedCode : WalkEnd::kNoUnwindInfo};
        }
        if constexpr (CodeExaminer<Modules>) {
            // Without a table, the callee's rule may have been wrong.
            if (callee != Basis::kTable && !recipe.rule.signal_frame &&
                !modules.may_return_to(registers.instruction))
                return {count, WalkEnd::kNoUnwindInfo};
        }
        if (count == frames.size()) return {count, WalkEnd::kTooManyFrames};
        // A handler returns to the start of the signal trampoline, which no call precedes.
        frames[count++] = recipe.rule.signal_frame ? registers.instruction : address;
        // The ABI ends a chain of frame pointers with a null. Elsewhere a null is just a value.
        if (recipe.basis == Basis::kFramePointer && is_in_chain && !recipe.is_generated &&
            registers.get(kRoles.frame_pointer) == 0) {
            return {count, WalkEnd::kRoot};
        }

        registers.set(kRoles.instruction_pointer, registers.instruction);
        Frame frame(registers, stack);
        if constexpr (requires { modules.before_step(address, frame, recipe); })
            modules.before_step(frames[count - 1], frame, recipe);
        std::optional<WalkEnd> end;
        if constexpr (CodeExaminer<Modules>) {
            // On arm64, a callee's record may lie below its variables, which would be searched too.
            if (recipe.basis == Basis::kFramePointer &&
                !(kHasLinkRegister && callee == Basis::kFramePointer))
                end = check_frame_pointer<Arch>(recipe, address, interrupted, !is_in_chain, frame,
                                                modules);
        }
        Registers caller;
        if (!end) {
            end = recipe.stack_switch == StackSwitch::kNone
                      ? step_exactly(recipe, kRoles, frame, caller)
                      : switches.step(recipe, kRoles, frame, caller);
        }
        if (end == WalkEnd::kStackCopy && has_changed_stacks) end = WalkEnd::kOtherStack;
        if (end) return {count, *end};
        has_changed_stacks |= detail::changes_stacks(recipe, registers, caller, kRoles);
        registers = caller;
        interrupted = recipe.rule.signal_frame;
        callee = recipe.basis;
        is_in_chain = callee != Basis::kTable && recipe.rule.cfa_register == kRoles.frame_pointer;
    }
}

/// Walks one stack, leaf first, into `frames`. A caller's address lies inside its call instruction.
/// Stops at the first frame that it cannot unwind; `Walk::end` tells a true root from a cut.
/// Signal-safe if `stack` and `modules` are: it has no lock, allocation or system call of its own.
template <class Arch, StackReader Stack, ModuleSet Modules>
Walk walk(const Registers& registers, const Stack& stack, Modules& modules, RuleCache& cache,
          std::span<Address> frames) {
    if (auto fast = detail::walk_fast<Arch>(registers, stack, modules, cache, frames)) return *fast;
    return walk_exactly<Arch>(registers, stack, modules, frames);
}

}  // namespace sonde::unwind
