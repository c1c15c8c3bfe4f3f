#pragma once

#include "debuginfo/options.hpp"

namespace sonde::debuginfo {

/// Adds the folders, servers and cache in the value of _NT_SYMBOL_PATH.
void add_nt_symbol_path(std::string_view value, Options& options);

}  // namespace sonde::debuginfo
