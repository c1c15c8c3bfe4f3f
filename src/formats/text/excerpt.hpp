#pragma once

#include "profile/profile.hpp"

namespace sonde::formats {

/// The samples of some threads, with only the stacks, functions and labels that they use. So a
/// report on it takes time in proportion to those threads, and not to the whole profile. It has
/// what the tables of functions, lines, labels and callers need, and no processes or markers.
/// `names`, if given, has a new name for each function of the whole.
profile::Profile excerpt(const profile::Profile& whole, std::span<const Index> threads,
                         std::span<const std::string> names = {});

/// The same for all threads.
profile::Profile excerpt(const profile::Profile& whole);

}  // namespace sonde::formats
