#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace sonde::runtimes {

/// Which frames of an interpreter's process are shown.
enum class Mode : uint8_t {
    kMixed,  // the language's, and the native ones that are not the interpreter's own
    kOnly,   // the language's
    kFull,   // all
    kOff,    // native ones
};
constexpr std::array<std::string_view, 4> kModeNames{"mixed", "only", "full", "off"};

}  // namespace sonde::runtimes
