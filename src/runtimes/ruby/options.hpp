#pragma once

#include <array>

#include "runtimes/ruby/layout.hpp"

namespace sonde::runtimes::ruby {

enum class Mode : uint8_t { kMixed, kOnly, kFull, kOff };
constexpr std::array<std::string_view, 4> kModeNames{"mixed", "only", "full", "off"};

constexpr std::string_view kLanguage = "Ruby";

struct Options {
    Mode mode = Mode::kMixed;
    /// In place of the one for the version that a Ruby states.
    const Layout* forced = nullptr;
};

}  // namespace sonde::runtimes::ruby
