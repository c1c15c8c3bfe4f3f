#pragma once

#include "heap/registry.hpp"

/// Where the sampler's reports go. The libraries define these for their worker thread, in
/// worker_outlet.cpp. The stub defines them for the recorder.
namespace sonde::heap::outlet {

/// Adds the block to the registry, with the stack that begins at the return address `caller`.
void take_sample(Kind kind, Address start, size_t size, Address caller) noexcept;
/// Called under the registry's lock with the queued changes. Returns how many it has consumed.
size_t offer(std::span<const Change> changes) noexcept;
/// False in a signal handler that has interrupted the sampler, where signals cannot be blocked.
bool may_enter() noexcept;

}  // namespace sonde::heap::outlet
