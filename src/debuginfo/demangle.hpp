#pragma once

#include "symbols/demangle.hpp"

namespace sonde::debuginfo {

/// As names::demangle, and with LLVM also MSVC's names, Rust's v0 names and those that GCC's
/// demangler refuses.
std::string demangle(std::string_view name);

}  // namespace sonde::debuginfo
