#pragma once

#include <string>
#include <vector>

/// Passes the state that Sonde inherited (descriptors, signals, limits) on to the command
/// unchanged.
namespace sonde::launch {

/// Keeps Sonde's own files from taking the number of a standard stream that is closed. A command
/// still finds the stream closed. Call it before any file is opened.
void reserve_standard_streams();

/// Notes our signal mask, dispositions, limits and scheduling, for commands to start with whatever
/// we do to them later. Only the first call counts.
void remember_inheritance();
/// Keeps one of Sonde's own variables out of the environment of commands.
void withhold_variable(const char* name);
/// Lets us, but not the command, hold as many files open as the system allows.
void raise_descriptor_limit();

/// Sets aside for the command the descriptors that we inherited, since the other end of a pipe sees
/// it closed only once every copy is. From now on, Sonde's other children do not get them. Standard
/// error stays ours too, and so does a descriptor that one of `own_paths` leads to.
void lend_descriptors(const std::vector<std::string>& own_paths);
/// Closes our copies of the lent descriptors, once no more commands are to start.
void close_lent_descriptors();

}  // namespace sonde::launch
