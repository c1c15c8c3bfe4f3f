#pragma once

#include "base/windows.hpp"
#include "trace/module.hpp"

namespace sonde::trace {

/// The image that is loaded at `base`, without its path.
std::optional<MappedFile> image_at(HANDLE process, Address base);

}  // namespace sonde::trace
