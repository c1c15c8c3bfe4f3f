#pragma once

#include "names/demangle.hpp"

namespace sonde::symbols {

/// As names::demangle, and with LLVM also MSVC's names, Rust's v0 names and those that GCC's
/// demangler refuses.
std::string demangle(std::string_view name);

}  // namespace sonde::symbols
