#pragma once

#include "symbols/function_names.hpp"

namespace sonde::debuginfo {

/// Code that several functions share does not say which of them is running, but the debug info of
/// a direct call does. `set` comes with the linkage name of each such call's callee. Afterwards
/// only calls of shared code have one, which is then readable and has its start.
void keep_callees_in_shared_code(const symbols::FunctionNames& names, profile::SymbolSet& set);

}  // namespace sonde::debuginfo
