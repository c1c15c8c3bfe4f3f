#pragma once

#include "base/error.hpp"

namespace sonde::engines::bpf {

/// Fails with the cause and the remedy where this user or this kernel cannot run the BPF programs.
/// It is much faster than trying to load them.
Result<> check_requirements();

/// Fails for a kernel that is too old, or that the programs could deadlock. `version` is as
/// LINUX_VERSION_CODE gives it.
Result<> check_kernel_version(uint32_t version);

}  // namespace sonde::engines::bpf
