#pragma once

#include <functional>
#include <map>

#include "engines/suspend/mappings.hpp"

namespace sonde::engines::suspend {

/// Reports the processes and threads that a Debugger finds to a Tracker, and revalidates the
/// mappings with which stacks are walked.
class Targets {
public:
    /// `before_exec` is called before an exec is reported to the tracker.
    Targets(debugger::Debugger& debugger, tracking::Tracker& tracker,
            sampling::ProcessRuntimes& runtimes, std::function<void(uint32_t pid)> before_exec)
        : debugger_(debugger),
          tracker_(tracker),
          runtimes_(runtimes),
          before_exec_(std::move(before_exec)) {}

    /// With `is_guest`, another engine reports the process's threads and execs to the tracker.
    void add(const debugger::Birth& birth, const os::TaskStatus& status, Nanoseconds time,
             bool is_guest = false);
    /// Another engine follows the process from now on.
    void leave_to_other(uint32_t pid);
    void remove(debugger::ThreadId id, Nanoseconds time);
    /// Notices a new name, an exec and, now and then, new mappings. False if the process has no
    /// mappings that we may see.
    bool update(debugger::ThreadId id, const os::TaskStatus& status, Nanoseconds time);

    /// Repeats `walk` until the mappings that its stack passes through are known to be current.
    /// Returns nothing if `walk` does, or if the mappings have changed and the thread has been
    /// running since its stack was read.
    std::optional<tracking::RawStack> walk_revalidated(
        debugger::ThreadId id, bool stands_still,
        const std::function<std::optional<tracking::RawStack>(const tracking::AddressSpace&)>&
            walk);
    const Mappings& mappings(debugger::ThreadId id) const { return known_.at(id.pid).mappings; }
    tracking::Tracker::Process& process(debugger::ThreadId id) {
        return tracker_.process_for_sample({id.pid, id.tid, 0});
    }
    bool has(uint32_t pid) const { return known_.contains(pid); }
    bool follows(uint32_t pid) const { return has(pid) && !known_.at(pid).is_guest; }
    std::vector<uint32_t> pids() const;

private:
    struct Known {
        Mappings mappings;
        std::map<uint32_t, std::string> names;
        bool is_guest = false;
    };
    Mappings::Change scan(debugger::ThreadId id);
    void on_exec(debugger::ThreadId id, const os::TaskStatus& status, Nanoseconds time);

    debugger::Debugger& debugger_;
    tracking::Tracker& tracker_;
    sampling::ProcessRuntimes& runtimes_;
    std::function<void(uint32_t)> before_exec_;
    std::map<uint32_t, Known> known_;
};

}  // namespace sonde::engines::suspend
