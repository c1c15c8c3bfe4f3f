#pragma once

#include "base/stream.hpp"
#include "os/process/tasks.hpp"
#include "profile/profile.hpp"

namespace sonde::formats {

/// One process at one time. Each thread has one sample, or none if its stack could not be had.
struct Snapshot {
    profile::Profile profile;
    /// By tid.
    HashMap<uint32_t, os::TaskStatus::State> states;

    /// A thread that holds the lock which another waits for, or that another is joining.
    struct Awaited {
        uint32_t tid = 0;
        bool is_joined = false;
        bool has_timeout = false;
    };
    /// By the tid of the thread that waits.
    std::map<uint32_t, Awaited> awaited;
};

Result<> write_snapshot_text(const Snapshot& snapshot, Output& output);
/// docs/snapshots.md has the layout.
Result<> write_snapshot_json(const Snapshot& snapshot, Output& output);

}  // namespace sonde::formats
