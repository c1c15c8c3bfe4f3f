#pragma once

#include "os/files/file.hpp"

namespace sonde::os {

/// Fails, with the reason, unless `folder` is a cgroup.
Result<Handle> open_cgroup(const std::string& folder);

/// The processes in the cgroup and in all below it, without Sonde itself.
Result<std::vector<uint32_t>> processes_in_cgroup(const std::string& folder);

}  // namespace sonde::os
