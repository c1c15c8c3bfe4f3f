#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <vector>

/// The small ways in which Linux and macOS differ. Failures are as in POSIX: -1, and errno.
namespace sonde::posix {

/// Neither end outlives an exec.
int make_pipe(std::array<int, 2>& ends);
/// A file without a name, which an exec closes.
int make_nameless_file();
int sync_data(int descriptor);
/// For a descriptor that libsonde keeps open. The result takes its place. It matters only on macOS,
/// where the library's threads cannot have a table of their own.
int keep_from_host(int descriptor);

timespec modified_at(const struct stat& status);
timespec changed_at(const struct stat& status);

char** environment();
/// Null if it is not set, and in a setuid program.
const char* trusted_variable(const char* name);

/// Takes a signal that is blocked, if it is pending.
void discard_pending(int signal);

/// Closes all other descriptors. Only on Linux.
void close_all_but(std::vector<int> kept);

}  // namespace sonde::posix
