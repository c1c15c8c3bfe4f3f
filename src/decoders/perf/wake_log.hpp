#pragma once

#include <deque>
#include <optional>

#include "base/hash_map.hpp"
#include "tracking/waits/owner_trail.hpp"

namespace sonde::decoders {

/// The end of a wait, as the kernel reports it.
struct WakeUp {
    enum class Waker : uint8_t {
        kNobody,  // a timer, a device, a thread of the kernel, or the end of the process
        kSignal,  // the thread is likely to take up its wait again
        kUnknown,
        kThread,
    };
    Waker waker = Waker::kNobody;
    /// For kThread.
    uint32_t pid = 0;
    uint32_t tid = 0;
    /// The word that the woken thread waited on, if that is known.
    Address futex = 0;
    /// Set by an engine that cannot see whether the waker sends a signal or ends the process: the
    /// first argument of its system call.
    std::optional<uint64_t> argument;
};

/// Who has woken threads on each futex of late.
///
/// A lock that changes hands wakes one waiter. The others go on waiting, and are woken by later
/// holders, who may have had it for only a moment. So a wait is split at each wake-up on its futex,
/// and each part is blamed on the thread that ended that part.
class WakeLog {
public:
    void add(uint32_t pid, Address futex, Nanoseconds time, uint32_t waker);
    /// For a wait from `start` until the last `add` for that futex, if there was one.
    void split(uint32_t pid, Address futex, Nanoseconds start,
               std::vector<tracking::Blame>& parts) const;
    /// Forgets futexes if there are many.
    void tidy(Nanoseconds now);

private:
    /// By pid and futex, with the oldest first. Each part is from the end of the one before it.
    HashMap<std::pair<uint32_t, Address>, std::deque<tracking::Blame>> turns_;
};

}  // namespace sonde::decoders
