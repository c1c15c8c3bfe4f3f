#pragma once

#include <initializer_list>
#include <span>
#include <string>

namespace sonde::record {

/// Turns a fork of Sonde into a process that disturbs nobody: it blocks all signals, has only the
/// descriptors in `kept`, and goes by `name`. Of Sonde's arguments only the words of `command`
/// stay, without its variables. Only on Linux.
void become_idle_child(const char* name, std::span<const std::string> command,
                       std::initializer_list<int> kept);

}  // namespace sonde::record
