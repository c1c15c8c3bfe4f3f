// Readers wake nobody as they come and go. So all that is seen of a writer's wait for them is who
// was the last to leave, and that one may have come late.
#pragma once

#include "profile/waits/timeline.hpp"

namespace sonde::profile {

/// The threads that have ended the waits of one writer.
class LastReaders {
public:
    void add(uint32_t tid) {
        differ_ |= count_++ != 0 && tid != last_;
        last_ = tid;
    }
    /// If so, no other reader can have kept the writer waiting for long.
    bool is_always_the_same() const {
        constexpr size_t kEnough = 4;
        return !differ_ && count_ >= kEnough;
    }

private:
    size_t count_ = 0;
    uint32_t last_ = 0;
    bool differ_ = false;
};

/// Since when `reader` is known to have held the lock: the start of the call that it left as it
/// ended `wait`. The end of the wait if its samples show no such call.
Nanoseconds start_of_last_call(const Profile& profile, const Timeline& reader,
                               const WaitDetail& wait);

}  // namespace sonde::profile
