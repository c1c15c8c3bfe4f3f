#pragma once

#include <optional>
#include <string>
#include <string_view>

/// Names from symbol tables alone, which is all that the libraries can afford to look up.
namespace sonde::symbols {

constexpr size_t kMaxNameSize = 4096;

/// Cuts a longer name to that size. It then ends in a hash, so that distinct names stay distinct.
std::string shortened(std::string name);

bool is_mangled(std::string_view name);

/// A symbol of C++, of Rust's older scheme or of those in languages.hpp, as its source spells it.
/// Any other name comes back as it is. Its time and memory are bounded, and the result is
/// shortened.
std::string demangle(std::string_view name);

/// Returns memory from malloc, or null.
using ItaniumDemangler = char* (*)(const std::string& name);
/// Has `demangler` read a C++ symbol, within those bounds.
std::optional<std::string> demangle_itanium(std::string_view name, ItaniumDemangler demangler);

/// Removes what compilers append to the parts and copies of a function, such as ".cold".
std::string_view without_clone_suffix(std::string_view name);

}  // namespace sonde::symbols
