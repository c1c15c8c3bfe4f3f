#pragma once

#include <span>
#include <string>

/// What a profile may say of a command line. People share profiles, and arguments and variables
/// often hold passwords.
namespace sonde {

/// Whether `word` has the form VAR=value.
bool is_assignment(std::string_view word);

/// The first `count` of `arguments`, as a shell would need them typed, each after a space.
/// Assignments are left out, and a script, as for `sh -c`, is cut at its first one.
std::string shown_arguments(std::span<const std::string> arguments, size_t count);

/// The program of a command that may begin with assignments, and `count` of its arguments.
std::string shown_command(std::span<const std::string> words, size_t count = 0);

}  // namespace sonde
