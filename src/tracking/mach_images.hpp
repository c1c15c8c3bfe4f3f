#pragma once

#include "os/process/mach.hpp"
#include "tracking/module.hpp"

/// The code that a task of macOS has loaded.
namespace sonde::tracking {

/// Describes the image at `header` from its Mach-O headers. The path is left empty.
std::optional<MappedFile> image_at(os::mach::System& system, os::mach::Port task, Address header);
/// The task's images and generated code, sorted. Empty while dyld is changing its list.
std::vector<MappedFile> scan_task(os::mach::System& system, os::mach::Port task, uint32_t pid);

}  // namespace sonde::tracking
