#pragma once

#include "base/json_writer.hpp"
#include "profile/heap.hpp"

/// The heap in the Firefox Profiler's format.
namespace sonde::formats::firefox {

/// A thread's groups of blocks: as "nativeAllocations" for the front end, and with all their
/// metrics as "sondeHeap".
void write_allocations(const profile::Profile& profile, const profile::Thread& thread,
                       JsonWriter& json);

/// The members of a counter that draws the process's memory track.
void write_memory_track(const profile::Process& process, std::string_view pid, size_t thread_index,
                        JsonWriter& json);

}  // namespace sonde::formats::firefox
