#pragma once

#include <optional>

#include "unwind/bare_code.hpp"
#include "unwind/compact.hpp"
#include "unwind/rule.hpp"

namespace sonde::unwind::x86_64 {

/// The rule that `entry` gives at one place in a function, corrected for its prologue and its
/// epilogues. Nothing if the entry has no rule of its own.
std::optional<Rule> expand(CompactEntry entry, const BareCode& function);

/// The rule among the last pops of a function, of which neither an entry nor Apple's DWARF tells.
std::optional<Rule> in_epilogue(const BareCode& function);

}  // namespace sonde::unwind::x86_64
