#pragma once

#include "profile/profile.hpp"

/// Many formats and tools know a function only by its name, and would merge two that have the same.
/// Such a name gets a qualifier: "parse [json.c]" or "init [libssl.so.3]".
namespace sonde::profile {

std::string qualified(std::string_view name, std::string_view qualifier);

/// What a function is called that no symbol names: "libc.so.6+0x2a1c0".
std::string name_by_address(std::string_view module, ImageAddress start);

/// Such as "block in run [job.rb:12]". `qualify_by_file` removes that unless the file has another
/// function of the name.
std::string name_with_position(const journal::ScriptEvent& script);

/// Makes names unique within each library, and among scripts, with as much of their files' paths as
/// that takes. A name that is qualified by its file already stays so.
void qualify_by_file(Profile& profile);

/// For a format that has no libraries: each function's name, qualified where another library has
/// the same. Where one program has most of the samples, its own functions stay plain.
std::vector<std::string> names_across_libraries(const Profile& profile);

}  // namespace sonde::profile
