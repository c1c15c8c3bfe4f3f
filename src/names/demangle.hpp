#pragma once

#include <string>
#include <string_view>

/// Names from symbol tables alone, which is all that the libraries can afford to look up.
namespace sonde::names {

bool is_mangled(std::string_view name);

/// A C++ symbol, or one in Rust's older scheme, as its source spells it. Any other name comes back
/// as it is.
std::string demangle(std::string_view name);

/// Removes what compilers append to the parts and copies of a function, such as ".cold".
std::string_view without_clone_suffix(std::string_view name);

}  // namespace sonde::names
