#pragma once

#include "profile/profile.hpp"

/// Files of Sonde 0.1.0, and those of other tools, hold some facts only as display text. This is
/// the one place that turns such text into types.
namespace sonde::profile {

/// The facts in a title such as "perf, cycles at 1000 Hz, user only".
journal::Method migrate_method(std::string_view title);

/// Fills in what a file has not stated in fields: the method, the functions that stand for cuts,
/// and the frames that lack names.
void migrate_text(Profile& profile);

// No format has a field for these two facts.
/// For a function that is named "MODULE+0x1f0", the module. For "0x1f0", it is empty.
std::optional<std::string_view> module_in_address(std::string_view name);
/// Whether a function, such as "[unknown]" or "[kernel]", only holds the place of real ones.
inline bool is_placeholder(std::string_view name) {
    return name.starts_with('[') && name.ends_with(']');
}

}  // namespace sonde::profile
