#pragma once

#include "base/error.hpp"

namespace sonde::launch {

/// What CreateProcess needs to run a command as cmd.exe would, but with no word interpreted.
struct LaunchLine {
    std::wstring program;
    std::wstring line;
    /// Each variable ends in a NUL.
    std::wstring variables;

    /// Leading words of the form VAR=value go into the environment. The error's code is ENOENT if
    /// there is no such program.
    static Result<LaunchLine> of(std::span<const std::string> words);
};

}  // namespace sonde::launch
