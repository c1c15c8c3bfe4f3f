#pragma once

#include <cstdint>
#include <vector>

/// The confinement of the child processes that read and download symbols, on Linux.
namespace sonde::debuginfo {

/// Leaves this process with no shared memory, no descriptor but `kept` and no capability, and has
/// it cease to be root if it can. Returns false if the kernel refuses.
bool give_up_privileges(std::vector<int> kept);
/// Where the kernel has Landlock, this process can then change or run no file, even if it is root.
void forbid_writing_files();

/// As `give_up_privileges`, and leaves it no environment, and only the system calls that reading
/// those descriptors takes. Its memory may grow by `memory_limit`.
bool enter_sandbox(std::vector<int> kept, uint64_t memory_limit);

}  // namespace sonde::debuginfo
