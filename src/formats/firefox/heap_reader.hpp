#pragma once

#include "formats/firefox/json_tree.hpp"
#include "profile/building/heap_builder.hpp"

namespace sonde::formats::firefox {

/// Gives a profile whose threads have been read its heap metrics and memory tracks. `processes` has
/// the index of each pid, as the file spells it.
void add_heap(const Json& root, std::vector<profile::HeapRow> rows,
              const HashMap<std::string, Index>& processes, profile::Profile& profile);

/// One row of the column `frees` in a thread's `sondeHeap`.
std::vector<profile::Blocks> read_frees(const Json& numbers);

}  // namespace sonde::formats::firefox
