#pragma once

#include <string>
#include <string_view>

/// Windows' text. What is not valid becomes U+FFFD.
namespace sonde {

std::string from_utf16(std::u16string_view text);
std::u16string to_utf16(std::string_view text);

}  // namespace sonde
