#pragma once

#include <sys/types.h>

#include "app/launch/inheritance.hpp"

namespace sonde::launch {

/// As fork, for a child that keeps the lent descriptors.
pid_t fork_command();
/// Undoes, in that child, what Sonde has changed for itself.
void restore_inheritance();
/// Call it in any other child before its exec, or the command could read the variables in /proc.
void unset_withheld_variables();
/// Whether standard input or output was a pipe or a socket when Sonde started.
bool was_started_in_pipeline();

}  // namespace sonde::launch
