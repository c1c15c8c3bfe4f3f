// For a system that has no liblzma.
#include "debuginfo/readers/mini_debug_info.hpp"

namespace sonde::debuginfo {

std::optional<object::Elf> read_mini_debug_info(const object::Elf& /*binary*/) {
    return std::nullopt;
}

}  // namespace sonde::debuginfo
