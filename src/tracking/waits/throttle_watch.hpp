#pragma once

#include <deque>

#include "base/hash_map.hpp"
#include "base/units.hpp"

namespace sonde::tracking {

/// Tells a thread whose cgroup has used up its quota of CPU time from one that other work keeps off
/// the CPU. To the scheduler's records, both are just ready to run.
class ThrottleWatch {
public:
    /// For a thread of the live process `pid` that was ready for `length`, until `end`.
    bool was_throttled(uint32_t pid, Nanoseconds length, Nanoseconds end, bool goes_on);

private:
    struct Reading {
        Nanoseconds time = 0;
        Nanoseconds throttled = 0;
    };
    /// By pid, the oldest first.
    HashMap<uint32_t, std::deque<Reading>> readings_;
};

}  // namespace sonde::tracking
