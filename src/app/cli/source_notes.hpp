#pragma once

#include "app/cli/console.hpp"
#include "debuginfo/source_roots.hpp"

namespace sonde::cli {

/// Says which of the files are newer than the program, if any is. `paths` may repeat, and those
/// that matter most come first.
void note_newer_sources(const debuginfo::SourceRoots& roots,
                        std::span<const std::string_view> paths, Console& console);

}  // namespace sonde::cli
