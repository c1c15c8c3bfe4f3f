#pragma once

#include <map>
#include <set>

#include "debugger/debugger.hpp"

namespace sonde::debugger {

/// Finds the new threads and children of some processes, without tracing them.
///
/// Linux allocates pids in order and publishes the last one. So a single read shows either that no
/// task was created, or which ids to examine. An occasional full listing from /proc finds the tasks
/// that this misses.
class Family {
public:
    Family();

    void follow(uint32_t pid, bool is_old);
    std::vector<Birth> births();
    void forget(ThreadId id);
    /// Whether a helper task of `pid`, such as LeakSanitizer's, may be about to trace it.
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
    /// False if /proc has no such task, perhaps because it is still being created.
    bool poll_id(uint32_t id);
    void add_child(uint32_t pid, uint32_t parent);
    void add_threads(uint32_t pid, bool are_old = false);
    void list_everything();

    File last_id_file_;
    uint32_t known_id_ = 0;
    /// Allocated ids that /proc does not show yet, each with the time at which to give up.
    std::vector<std::pair<uint32_t, Nanoseconds>> unseen_;
    Nanoseconds next_listing_ = 0;
    std::map<uint32_t, Member> members_;
    /// Children that are older than the recording.
    std::set<uint32_t> older_children_;
    std::vector<Birth> births_;
    /// Our own pid once we follow a child, whose orphans are then reparented to us.
    uint32_t adopter_ = 0;
};

}  // namespace sonde::debugger
