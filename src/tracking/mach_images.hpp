#pragma once

#include "os/process/mach.hpp"
#include "tracking/module.hpp"

/// The code that a task of macOS has loaded.
namespace sonde::tracking {

/// Its headers, without its path.
std::optional<MappedFile> image_at(os::mach::System& system, os::mach::Port task, Address header);
/// Its images and generated code, sorted. Empty while dyld is changing its list.
std::vector<MappedFile> scan_task(os::mach::System& system, os::mach::Port task, uint32_t pid);

}  // namespace sonde::tracking
