#include "base/utf16.hpp"

#include <boost/nowide/utf/convert.hpp>

namespace sonde {

std::string from_utf16(std::u16string_view text) {
    return boost::nowide::utf::convert_string<char>(text.data(), text.data() + text.size());
}

std::u16string to_utf16(std::string_view text) {
    return boost::nowide::utf::convert_string<char16_t>(text.data(), text.data() + text.size());
}

}  // namespace sonde
