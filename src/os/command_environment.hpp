#pragma once

#include "base/arguments.hpp"
#include "base/text.hpp"
#include "os/environment.hpp"

namespace sonde::os {

/// A variable's value in the environment that the command `words` would run in, with its leading
/// VAR=value words. Empty if it has none.
inline std::string value_for_command(std::span<const std::string> words, const std::string& name) {
    std::string value = environment_variable(name.c_str());
    for (std::string_view word : words) {
        if (!is_assignment(word)) break;
        if (take_until(word, '=') == name) value = word;
    }
    return value;
}

}  // namespace sonde::os
