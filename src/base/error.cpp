#include "base/error.hpp"

#include <system_error>

namespace sonde {

Error system_error(std::string_view what, int code) {
    return {format("{}: {}", what, std::generic_category().message(code)), code};
}

Error within(std::string_view context, const Error& cause) {
    return {format("{}: {}", context, cause.message), cause.code};
}

}  // namespace sonde
