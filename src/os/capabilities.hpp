#pragma once

#include <functional>

/// Linux's capabilities. The other systems have none, and there these do nothing.
namespace sonde {

/// Gives up all of this process's capabilities, and any way to get them back through exec. The
/// process must have only one thread. If `reaches_its_files` is false without them, it keeps those
/// that override the permissions of files. Returns false if the kernel refuses.
bool drop_capabilities(const std::function<bool()>& reaches_its_files = nullptr);

/// Whether this process is root, or has any capability.
bool has_privileges();
/// Whether this process may send signals to those of other users.
bool can_signal_anyone();
/// Whether this process may load BPF programs that read other processes.
bool can_trace_with_bpf();

}  // namespace sonde
