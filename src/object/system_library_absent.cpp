#include "object/mach_o.hpp"

namespace sonde::object {

std::optional<ForeignFile> open_system_library(std::string_view /*debug_id*/) {
    return std::nullopt;
}

}  // namespace sonde::object
