#pragma once

#include "tracking/address_space.hpp"

namespace sonde::tracking {

/// The ids of the ELF libraries in `space` that the process could unload. Those are all but the
/// ones that the program was linked with, directly or not.
std::vector<uint32_t> find_plugins(const AddressSpace& space);

}  // namespace sonde::tracking
