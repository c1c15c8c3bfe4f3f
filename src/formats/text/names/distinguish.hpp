#pragma once

#include "formats/text/names/syntax.hpp"

namespace sonde::formats::names {

/// Unfolds as little of each phrase as makes the outlines of different ones differ. It can leave
/// some equal: those that differ only in their spacing, or only far into a very long list.
void distinguish(const std::vector<Phrase*>& phrases);

}  // namespace sonde::formats::names
