#pragma once

#include <optional>
#include <string>
#include <string_view>

/// How compilers other than C++'s spell their symbols. Each `demangle_` function gives nothing for
/// a name that is not in its scheme.
namespace sonde::symbols {

/// "shop.Cart!(long).Cart.total(long)". Its time and memory are bounded.
std::optional<std::string> demangle_d(std::string_view name);
/// "solver::relax", for a procedure in a module.
std::optional<std::string> demangle_fortran(std::string_view name);
/// "Data.List.$wsort".
std::optional<std::string> demangle_haskell(std::string_view name);
/// "Shop.total_81". The number tells it from the module's other functions of that name.
std::optional<std::string> demangle_ocaml(std::string_view name);
/// "SHOP.TCART.TOTAL(LONGINT)", for Free Pascal.
std::optional<std::string> demangle_pascal(std::string_view name);

/// "shop.total#2". Ada's names look like C's, so only debug info can say that a name is one.
std::string decode_ada(std::string_view name);

/// The 16 digits that end a name in Rust's older scheme. Empty for any other name.
std::string_view rust_hash(std::string_view name);

}  // namespace sonde::symbols
