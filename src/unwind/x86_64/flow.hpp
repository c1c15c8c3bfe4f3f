#pragma once

#include <optional>

#include "unwind/code_reader.hpp"
#include "unwind/rule.hpp"

/// Works out the unwind rule of code that has no table, by following its instructions. Both
/// functions are signal-safe if the reader is, and take 20 KiB of stack.
namespace sonde::unwind::x86_64 {

/// Follows every path from the start of `function` to the site. Nothing if none gets there, as
/// behind a `switch`, or if they disagree.
std::optional<Rule> follow_from_entry(const Site& site, ImageRange function) noexcept;

/// Follows the code from the site to a return, which needs no symbol. Nothing if it finds none.
/// `function` is the one around the site, or empty if that is unknown.
std::optional<Rule> follow_to_return(const Site& site, ImageRange function = {}) noexcept;

}  // namespace sonde::unwind::x86_64
