#pragma once

#include "runtimes/mode.hpp"
#include "runtimes/ruby/layout.hpp"

namespace sonde::runtimes::ruby {

constexpr std::string_view kLanguage = "Ruby";

struct Options {
    Mode mode = Mode::kMixed;
    /// In place of the one for the version that a Ruby states.
    const Layout* forced = nullptr;
};

}  // namespace sonde::runtimes::ruby
