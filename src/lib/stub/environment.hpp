#pragma once

#include "lib/stub/libc.hpp"

/// The program sees the environment that it would have without Sonde. The stub takes its variables
/// out at the start, and puts them back for each program that is run. All of it is signal-safe.
namespace sonde::stub {

/// `variables` is the array that the kernel made. False if it holds no invitation.
bool take_invitation(char** variables, Invitation& invitation) noexcept;

/// The strings of the stub's two variables, with their NULs, if they follow each other and the
/// program has no LD_PRELOAD of its own. Call it before `take_invitation`.
std::string_view own_strings(char* const* variables) noexcept;

/// The last entry that begins with `prefix`, which is the one that the loader heeds; or null.
char* find_variable(char* const* variables, std::string_view prefix) noexcept;

/// The entries that make a program load the stub.
struct StubVariables {
    char* preload = nullptr;
    char* invitation = nullptr;
    /// Null unless the program has an LD_PRELOAD of its own.
    char* saved = nullptr;
};
/// The bytes that `write_variables` needs. `own_preload` is that entry of the program's, or null.
size_t size_of_variables(const char* own_preload) noexcept;
StubVariables write_variables(const Invitation& invitation, const char* own_preload,
                              char* buffer) noexcept;

}  // namespace sonde::stub
