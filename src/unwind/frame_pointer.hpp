#pragma once

#include "unwind/frame.hpp"

/// Code that sets up no frame leaves an outer function's in the frame pointer. Following that would
/// drop the callers in between, and give a stack that looks whole.
namespace sonde::unwind {

/// A ModuleSet that can look at code. `may_return_to` says whether a word could be a return
/// address. `examine_generated` gives the rule that the instructions of JIT code imply, if any.
template <class Modules>
concept CodeExaminer = requires(Modules& modules, Address address) {
    { modules.may_return_to(address) } -> std::same_as<bool>;
    { modules.examine_generated(address, true) } -> std::same_as<std::optional<Rule>>;
};

namespace detail {

/// Every caller that the frame pointer would skip has left a return address below it. This looks
/// for one from `low` on. It may also find a stale one, in a variable that was never set.
template <class Arch, CodeExaminer Modules>
bool may_skip_callers(Address low, Frame frame, Modules& modules) {
    constexpr uint64_t kLargestFrame = 256 * kKiB;
    Address high = frame.registers().get(Arch::kRoles.frame_pointer).value_or(0);
    if (high - low > kLargestFrame) return true;
    for (Address slot = low; slot < high; slot += sizeof slot) {
        auto word = frame.read(slot);
        if (!word) break;
        // HotSpot's adapters leave a second copy of the address at which this frame resumes.
        Address address = *word & Arch::kRoles.address_mask;
        if (address != frame.registers().instruction && modules.may_return_to(address)) return true;
    }
    return false;
}

}  // namespace detail

/// Checks a recipe that merely assumes a frame pointer, and replaces it if the instructions give a
/// better one. Returns why the walk must end, if it must. `is_sp_exact` is false after a step
/// through a frame pointer, since the callee may have been an interpreter that extended the frame.
template <class Arch, CodeExaminer Modules>
std::optional<WalkEnd> check_frame_pointer(Recipe& recipe, Address address, bool interrupted,
                                           bool is_sp_exact, const Frame& frame, Modules& modules) {
    constexpr RegisterRoles kRoles = Arch::kRoles;
    Address sp = frame.registers().get(kRoles.stack_pointer).value_or(0);
    auto fp = frame.registers().get(kRoles.frame_pointer);
    if (!detail::may_skip_callers<Arch>(sp, frame, modules)) return std::nullopt;
    auto rule =
        recipe.is_generated ? modules.examine_generated(address, interrupted) : std::nullopt;
    if (rule && (is_sp_exact || rule->cfa_register == kRoles.frame_pointer)) {
        recipe = {.basis = Recipe::Basis::kInstructions, .rule = *rule};
        return std::nullopt;
    }
    // The frame is at least this large, so what lies lower is its own.
    if (rule && !detail::may_skip_callers<Arch>(sp + static_cast<uint64_t>(rule->cfa_value) - 16,
                                                frame, modules))
        return std::nullopt;
    if (!fp) return WalkEnd::kRegisterMissing;
    return *fp - sp < kPlausibleStack ? WalkEnd::kMayLackFrames : WalkEnd::kNoUnwindInfo;
}

}  // namespace sonde::unwind
