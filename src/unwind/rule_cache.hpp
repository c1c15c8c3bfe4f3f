#pragma once

#include "unwind/frame.hpp"

namespace sonde::unwind {

/// A Rule reduced to what nearly every frame needs. With BASE the stack or frame pointer:
///     return address = *(BASE + return_slot)
///     frame pointer  = *(BASE + frame_slot), unless that is kUnsaved
///     stack pointer  = BASE + cfa
struct Step {
    /// With kFromLinkRegister, BASE is the stack pointer and the return address is in no slot.
    enum class Kind : uint8_t {
        kFromStackPointer,
        kFromFramePointer,
        kRoot,
        kNeedsWholeRule,
        kFromLinkRegister
    };
    static constexpr int32_t kUnsaved = INT32_MIN;

    int32_t return_slot = 0;
    int32_t frame_slot = kUnsaved;
    int32_t cfa = 0;
    Kind kind = Kind::kNeedsWholeRule;

    static Step from(const Recipe& recipe, RegisterRoles roles) noexcept {
        using enum Location::Kind;
        const Rule& rule = recipe.rule;
        if (recipe.basis != Recipe::Basis::kTable || recipe.stack_switch != StackSwitch::kNone)
            return {};
        if (rule.is_root()) return {.kind = Kind::kRoot};
        Location return_address = rule.registers[rule.return_register];
        Location frame_pointer = rule.registers[roles.frame_pointer];
        bool from_sp = rule.cfa_register == roles.stack_pointer;
        bool is_in_register = from_sp && rule.return_register == roles.link_register &&
                              return_address.kind() == kSame;
        if (rule.cfa != Rule::Cfa::kRegister || rule.signal_frame ||
            (!from_sp && rule.cfa_register != roles.frame_pointer) ||
            (return_address.kind() != kAtOffset && !is_in_register) ||
            rule.registers[roles.stack_pointer].kind() != kSame ||
            (frame_pointer.kind() != kSame && frame_pointer.kind() != kAtOffset)) {
            return {};
        }
        int32_t frame_slot = rule.cfa_value + frame_pointer.value();
        bool is_popped = from_sp && frame_slot < 0;
        return {.return_slot = rule.cfa_value + return_address.value(),
                .frame_slot = frame_pointer.kind() == kSame || is_popped ? kUnsaved : frame_slot,
                .cfa = rule.cfa_value,
                .kind = is_in_register ? Kind::kFromLinkRegister
                        : from_sp      ? Kind::kFromStackPointer
                                       : Kind::kFromFramePointer};
    }
};

/// Remembers Steps by address. It belongs to one walker at a time, and serves any number of
/// processes: each state of each address space has its own `version`, which is never 0.
class RuleCache {
public:
    struct Entry {
        Address address = 0;
        uint64_t version = 0;
        Step step;
        /// The entry that the walk went on to last time. Trying it first lets the CPU run ahead to
        /// the next frame while the return address is still being loaded and compared.
        Entry* caller = nullptr;

        bool holds(Address wanted, uint64_t wanted_version) const noexcept {
            return address == wanted && version == wanted_version;
        }
    };

    RuleCache() noexcept {
        for (Entry& entry : entries_) entry.caller = &entry;
    }
    RuleCache(const RuleCache&) = delete;
    RuleCache& operator=(const RuleCache&) = delete;

    /// The one entry that may hold `address`. Nearby addresses never share one.
    Entry& entry(Address address) noexcept {
        return entries_[(address ^ address >> kBits) % kSize];
    }

private:
    static constexpr unsigned kBits = 12;
    static constexpr size_t kSize = 1 << kBits;
    std::array<Entry, kSize> entries_{};
};

}  // namespace sonde::unwind
