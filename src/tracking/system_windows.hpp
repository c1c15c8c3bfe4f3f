#pragma once

#include "os/windows.hpp"
#include "tracking/module.hpp"

namespace sonde::tracking {

/// The image that is loaded at `base`, without its path.
std::optional<MappedFile> image_at(HANDLE process, Address base);

}  // namespace sonde::tracking
