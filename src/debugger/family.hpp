#pragma once

#include <map>
#include <set>

#include "debugger/debugger.hpp"

namespace sonde::debugger {

/// Finds the new threads and children of some processes, without tracing them.
///
/// Linux gives out ids in order and shows the last, so one read tells that nothing was born, or
/// else which ids to look at. Listing all of /proc's folders now and then makes up for what that
/// misses.
class Family {
public:
    Family();

    void follow(uint32_t pid, bool is_old);
    std::vector<Birth> births();
    void forget(ThreadId id);
    /// Whether a helper of its own may be about to trace `pid`, as a leak checker's does.
    bool expects_tracer(uint32_t pid);
    /// Whether the system's newest task is one that has not been seen.
    bool may_have_grown() const;

private:
    struct Member {
        uint32_t parent = 0;
        std::set<uint32_t> threads;
        Nanoseconds helper_seen = 0;
    };

    std::optional<uint32_t> last_id() const;
    void poll_new_ids();
    /// False if there is no such task, which may be because it is still being made.
    bool poll_id(uint32_t id);
    void add_child(uint32_t pid, uint32_t parent);
    void add_threads(uint32_t pid, bool are_old = false);
    void list_everything();

    File last_id_file_;
    uint32_t known_id_ = 0;
    /// Ids that were not to be seen yet, each with the time to give up.
    std::vector<std::pair<uint32_t, Nanoseconds>> unseen_;
    Nanoseconds next_listing_ = 0;
    std::map<uint32_t, Member> members_;
    /// Children that are older than the recording.
    std::set<uint32_t> strangers_;
    std::vector<Birth> births_;
    /// Our own pid once we follow a child, since its orphans then become ours.
    uint32_t adopter_ = 0;
};

}  // namespace sonde::debugger
