#pragma once

#include <string>
#include <string_view>

namespace sonde::symbols {

bool is_mangled(std::string_view name);

/// A C++ or Rust symbol as its source spells it. Any other name comes back as it is.
std::string demangle(std::string_view name);

/// Removes what compilers append to the parts and copies of a function, such as ".cold".
std::string_view without_clone_suffix(std::string_view name);

}  // namespace sonde::symbols
