#pragma once

#include <functional>

#include "base/file.hpp"

/// The confinement of the child process that reads symbols, on Linux.
namespace sonde::symbols {

/// Leaves this process with no environment, no shared memory, no descriptor but `kept`, no
/// privilege, and only the system calls that reading those descriptors takes. Its memory may grow
/// by `memory_limit`. Returns false if it could not give up its privileges.
bool enter_sandbox(std::vector<int> kept, uint64_t memory_limit);

/// libdw and LLVM take some files only by path, and the sandbox opens no path. While `body` runs,
/// the first file that it opens is `file`, whatever the path.
void open_as_next_file(const File& file, const std::function<void()>& body);

}  // namespace sonde::symbols
