#pragma once

#include "unwind/rule.hpp"

namespace sonde::unwind::aarch64 {

/// Works out the rule at `offset` in a function, by following its branches from its start and
/// noting what they do to the stack. Nothing if no direct path leads there, as in a switch, or the
/// frame cannot be told. It looks at the first 16 KiB. Signal-safe.
std::optional<Rule> follow_flow(Bytes function, uint64_t offset) noexcept;

}  // namespace sonde::unwind::aarch64
