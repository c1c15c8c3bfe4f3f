#pragma once

#include "tracking/tracker.hpp"

/// Carries markers from the host's threads to the worker.
namespace sonde::lib {

constexpr size_t kMaxMarkerName = 255;
constexpr size_t kMaxMarkerText = 1023;
constexpr uint64_t kMaxMarkersPerSecond = 10'000;

/// An `end` of 0 makes it an instant. False if it was dropped. Signal-safe.
bool post_marker(std::string_view name, std::string_view text, Nanoseconds start,
                 Nanoseconds end) noexcept;

/// While markers are not wanted, `post_marker` does nothing.
void want_markers(bool wanted) noexcept;
void drain_markers(tracking::Tracker& tracker, uint32_t pid);
void reset_markers_after_fork() noexcept;

}  // namespace sonde::lib
