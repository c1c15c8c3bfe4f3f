#pragma once

#include "profile/profile.hpp"

/// The names of C++ and Rust functions, made fit to read. Names of other languages, and frames
/// such as "[kernel]", come back as they are. The time is linear in a name's length, and the
/// results still need `printable`.
namespace sonde::formats {

/// A short name for each of the profile's functions, by index.
///
/// It has no result type, parameters or template arguments, except those that tell it from another
/// function of this profile: "std::vector::size", but "std::vector<int>::at" beside
/// "std::vector<Row>::at". Two functions get the same short name only if their full names are
/// equal. So a short name holds only within its profile, and is no key for matching or storing.
std::vector<std::string> short_names(const profile::Profile& profile);
/// The same for any list of names.
std::vector<std::string> short_names(std::span<const std::string_view> names);

/// The short name that a function would have if it were alone: "std::vector::at". All instances of
/// a template and all overloads share it, so a search should try it too.
std::string bare_name(std::string_view name);

/// The whole name as a programmer would type it, for searching: "std::string" and
/// "std::vector<std::vector<int>>". It has no default arguments of the standard library's
/// templates, inline or anonymous namespaces, ABI tags, or MSVC's "class" and "struct".
std::string typed_name(std::string_view name);

/// A name or a label in at most `width` characters. It loses its outer scopes first, and then its
/// middle, so that the function's own name stays. An ellipsis stands for what is gone.
std::string fitted_name(std::string_view name, size_t width);
/// Any text in at most `width` characters. An ellipsis stands for its end if that is gone.
std::string cut_to_width(std::string_view text, size_t width);
/// The number of characters in UTF-8 text.
size_t count_characters(std::string_view text);

}  // namespace sonde::formats
