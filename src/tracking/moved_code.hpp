#pragma once

#include <functional>

#include "tracking/tracker.hpp"

namespace sonde::tracking {

/// perf reports no `mremap`, and reports a copy of a binary's code as anonymous memory. This finds
/// both in a live process, by asking the system about the mappings that its stacks pass through. It
/// asks once for each batch of samples.
class MovedCodeFinder {
public:
    /// `has_unread_changes` says whether reports about a process are still on their way. Those
    /// would explain a difference, so no mapping is corrected then.
    MovedCodeFinder(Tracker& tracker, std::function<bool(uint32_t pid)> has_unread_changes)
        : tracker_(tracker), has_unread_changes_(std::move(has_unread_changes)) {}

    /// Returns whether it has corrected the process's mappings. The sample, whose `frames` are from
    /// `time`, must then be unwound again.
    bool correct(Tracker::Process& process, std::span<const Address> frames, Nanoseconds time);

private:
    static constexpr Address kAllMappings = 0;

    /// The time until which samples need no check of the mapping at `start`.
    Nanoseconds& checked_until(const Tracker::Process& process, Address start);
    bool may_have_moved(const Tracker::Process& process, const Mapping* mapping, Nanoseconds time);
    bool rescan(Tracker::Process& process);

    Tracker& tracker_;
    std::function<bool(uint32_t pid)> has_unread_changes_;
    /// By the process's id and the start of a mapping.
    HashMap<std::pair<uint32_t, Address>, Nanoseconds> checked_until_;
    /// Scans that find nothing take only a small share of the time.
    Nanoseconds next_scan_ = 0;
};

}  // namespace sonde::tracking
