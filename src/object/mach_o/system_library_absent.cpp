#include "object/mach_o/mach_o.hpp"

namespace sonde::object {

std::optional<MachO> MachO::open_system_library(std::string_view /*debug_id*/) {
    return std::nullopt;
}

}  // namespace sonde::object
