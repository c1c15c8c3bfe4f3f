#pragma once

#include "profile/costs.hpp"

namespace sonde::cli {

/// The functions with a cost in `metric` that the user may mean by `text`, the costliest first.
///
/// It takes the first of these kinds of match that any function has: a whole name, whether full,
/// typed or short; such a name's last parts, with or without its arguments and parameters; any part
/// of a name, in any case, or its last part after only some of its scopes. The text is never a
/// pattern.
std::vector<profile::Cost> find_functions(const profile::Profile& profile, Index metric,
                                          std::string_view text);

}  // namespace sonde::cli
