#pragma once

#include <deque>

#include "sonde/perf/record.hpp"
#include "tracking/tracker.hpp"

namespace sonde::engines {

/// A CPU's events see a thread's last moments after the record of its exit, so that is put off.
class LateExits {
public:
    explicit LateExits(tracking::Tracker& tracker) : tracker_(tracker) {}

    void add(tracking::Moment moment) {
        exits_.push_back(moment);
        exiting_.insert(moment.tid);
    }
    bool contains(uint32_t tid) const { return exiting_.contains(tid); }

    /// An id that is used again ends the wait for its last owner.
    void before_change(const perf::Decoded& record) {
        const auto* fork = std::get_if<perf::Fork>(&record);
        const auto* name = std::get_if<perf::Name>(&record);
        if ((fork != nullptr && contains(fork->tid)) ||
            (name != nullptr && name->by_exec && contains(name->tid)))
            finish();
    }
    /// Ends the threads whose last moments are over by `now`.
    void advance(Nanoseconds now) {
        constexpr Nanoseconds kExitTakes = kSecond;
        for (; !exits_.empty() && exits_.front().time < now - kExitTakes; exits_.pop_front()) {
            exiting_.erase(exits_.front().tid);
            tracker_.exit(exits_.front());
        }
    }
    void finish() { advance(tracking::Tracker::kNever); }

private:
    tracking::Tracker& tracker_;
    std::deque<tracking::Moment> exits_;
    boost::unordered_flat_set<uint32_t> exiting_;
};

}  // namespace sonde::engines
