#pragma once

#include "unwind/x86_64/flow.hpp"

namespace sonde::unwind {

/// The rules of one process's JIT code on x86-64, worked out from its instructions. A JIT reuses
/// addresses without notice, so a rule is worked out again when it is no longer fresh. Signal-safe
/// if the reader is.
class GeneratedRules {
public:
    std::optional<Rule> find(const Site& site, Nanoseconds now) noexcept {
        constexpr Nanoseconds kFreshFor = 50 * kMillisecond;
        uint64_t address = raw(site.address);
        Entry& entry = entries_[(address ^ address >> kBits) % entries_.size()];
        if (entry.address == address && now - entry.time < kFreshFor) return entry.rule;
        // Samples may be unwound after their process has ended, when its last rules are all we
        // have.
        std::array<uint8_t, 1> byte{};
        if (site.code.read(site.address, byte).empty())
            return entry.address == address ? entry.rule : std::nullopt;
        // A JIT need not align the stack at calls, so that is no sign of where a function ends.
        constexpr ImageRange kAllCode{ImageAddress{}, UINT64_MAX};
        entry = {address, now, x86_64::follow_to_return(site, kAllCode)};
        return entry.rule;
    }

private:
    struct Entry {
        Address address = 0;
        Nanoseconds time = 0;
        std::optional<Rule> rule;
    };
    static constexpr unsigned kBits = 9;
    std::array<Entry, 1 << kBits> entries_{};
};

}  // namespace sonde::unwind
