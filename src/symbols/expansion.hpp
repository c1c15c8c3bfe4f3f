#pragma once

#include <optional>
#include <string>
#include <string_view>

/// A mangled name refers back to its own parts, so its demangled form can double with every few
/// bytes. No demangler that Sonde uses can be stopped midway, so a name is measured first.
namespace sonde::symbols {

/// The largest size of a mangled name, with each reference written out, that is demangled.
constexpr double kMaxExpandedSize = 128 * 1024;

/// An Itanium C++ name that is within that size: `name` itself, or else a form of it in which large
/// types that repeat read "...". Nothing if there is none.
std::optional<std::string> bounded_itanium_name(std::string_view name);
/// Whether a name in Rust's v0 scheme is within that size.
bool is_bounded_rust_name(std::string_view name);
/// The same for one of MSVC's, by an estimate.
bool is_bounded_microsoft_name(std::string_view name);

}  // namespace sonde::symbols
