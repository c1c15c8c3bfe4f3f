#pragma once

#include "tracking/module.hpp"

namespace sonde::tracking {

/// A program may replace its code with a copy in anonymous memory at the same address, mostly to
/// get huge pages. If `anonymous` is such a copy, this describes it as a mapping of the binary.
/// `neighbour` is the mapping next to it, which would then be another part of that binary.
std::optional<MappedFile> recognize_copy(const MappedFile& anonymous, const MappedFile& neighbour);

}  // namespace sonde::tracking
