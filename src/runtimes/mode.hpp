#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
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

/// No name means the default.
constexpr std::optional<Mode> mode_named(std::string_view name) {
    const auto* found = name.empty() ? kModeNames.data() : std::ranges::find(kModeNames, name);
    if (found == kModeNames.end()) return std::nullopt;
    return static_cast<Mode>(found - kModeNames.begin());
}

}  // namespace sonde::runtimes
