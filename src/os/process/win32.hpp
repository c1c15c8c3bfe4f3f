#pragma once

#include "os/windows.hpp"

/// As tasks.hpp, for callers that hold Windows' handles.
namespace sonde::os {

/// Copies all of `buffer`, or fails. It allocates nothing.
bool read_memory(HANDLE process, Address start, std::span<uint8_t> buffer) noexcept;

/// Such as "notepad.exe".
std::string name_of_process(HANDLE process);
/// Empty unless the program has given it one.
std::string name_of_thread(HANDLE thread);

/// The thread that was created next after `previous`, which may be null. Empty at the end.
Handle next_thread(HANDLE process, HANDLE previous, DWORD access);

/// Each process, and the id of the one that started it, which may be another's by now.
struct ListedProcess {
    uint32_t pid = 0;
    uint32_t parent = 0;
    std::string name;
};
std::vector<ListedProcess> list_processes();

}  // namespace sonde::os
