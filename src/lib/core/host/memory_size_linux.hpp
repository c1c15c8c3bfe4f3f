#pragma once

#include "os/files/file.hpp"

namespace sonde::lib {

/// One of the sizes in the process's status file, such as "VmSize"; 0 if it is not known.
inline uint64_t memory_size(std::string_view field) {
    std::string key = format("\n{}:", field);
    auto status = read_system_file("/proc/thread-self/status");
    size_t at = status ? status->find(key) : std::string::npos;
    if (at == std::string::npos) return 0;
    std::string_view rest = std::string_view(*status).substr(at + key.size());
    return parse_number(take_word(rest)).value_or(0) * kKiB;
}

}  // namespace sonde::lib
