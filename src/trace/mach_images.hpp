#pragma once

#include "trace/mach.hpp"
#include "trace/module.hpp"

/// The code that a task of macOS has loaded.
namespace sonde::trace {

/// Its headers, without its path.
std::optional<MappedFile> image_at(mach::System& system, mach::Port task, Address header);
/// Its images and generated code, sorted. Empty while dyld is changing its list.
std::vector<MappedFile> scan_task(mach::System& system, mach::Port task, uint32_t pid);

}  // namespace sonde::trace
