#pragma once

#include <fcntl.h>

#include <optional>

#include "lib/stub/libc.hpp"

/// Decides whether a program that is about to be run gets the stub. A program gets it only if the
/// loader will load the stub without an error message, and nothing else will change. All functions
/// are signal-safe.
namespace sonde::stub {

struct Target {
    const char* path = "";
    /// As for execvp, a name without a slash is looked up in PATH.
    bool is_searched = false;
    int folder = AT_FDCWD;
};

struct Admission {
    /// False if the call is going to fail, as most do where a shell tries each folder of PATH.
    bool may_exist = true;
    std::optional<Invitation> invitation;
};
Admission admit(Target target, char* const* variables) noexcept;

/// An invitation to a segment that the process's user can open, which the recorder makes if need
/// be.
std::optional<Invitation> invitation_for_own_user() noexcept;

}  // namespace sonde::stub
