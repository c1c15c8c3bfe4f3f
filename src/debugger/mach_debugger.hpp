#pragma once

#include <map>

#include "debugger/debugger.hpp"
#include "os/clock.hpp"
#include "os/process/mach.hpp"

namespace sonde::debugger {

/// The Debugger of macOS, for other processes and for our own. From `request_stop` to `resume`, it
/// takes no lock and allocates nothing.
class MachDebugger final : public Debugger {
public:
    /// The thread `own_tid` is left out, and so are the children of our own process.
    MachDebugger(os::mach::System& system, uint32_t own_tid) : system_(system), own_tid_(own_tid) {}
    MachDebugger(const MachDebugger&) = delete;
    MachDebugger& operator=(const MachDebugger&) = delete;
    ~MachDebugger() override;

    void follow(uint32_t pid, bool is_old) override;
    std::vector<Birth> births() override;
    void forget(ThreadId id) override;

    std::optional<Activity> activity(ThreadId id) override;
    std::optional<os::TaskStatus> status(ThreadId id) override;
    bool shares_our_cpu(const os::TaskStatus& /*status*/) override { return false; }

    Result<> request_stop(ThreadId id) override;
    bool is_stopping(ThreadId id) const override { return stop_ && stop_->id.tid == id.tid; }
    size_t stopping_count() const override { return stop_ ? 1 : 0; }
    std::optional<Stop> next_stop() override { return stop_; }
    void resume(const Stop& stop) override;
    std::optional<Position> peek(ThreadId id) override;

    Bytes read(ThreadId id, Address start, std::span<uint8_t> buffer) override;
    std::vector<tracking::MappedFile> scan_mappings(ThreadId id) override;
    bool is_mapped(ThreadId id, const tracking::MappedFile& file) override;

    void wait(int wake, Nanoseconds timeout) override;
    std::vector<std::string> take_warnings() override { return std::exchange(warnings_, {}); }

private:
    using Port = os::mach::Port;

    struct Process {
        /// Nothing if macOS refused us the task port.
        std::optional<Port> task;
        std::string name;
        Nanoseconds born = 0;
        /// The process's threads were already running when `follow` was called.
        bool is_old = false;
        /// Incremented whenever the process gets a new Mach task, as at an exec.
        uint64_t image = 1;
        /// The ports of the present task's live threads that have been reported. We hold a
        /// reference to each.
        std::vector<Port> known;
    };
    struct Thread {
        /// `Process::known` owns the reference while the thread lives. 0 after that.
        Port port = 0;
        /// macOS does not count a thread's timeslices, so each poll that finds the thread running
        /// counts as one.
        uint64_t timeslices = 0;
    };

    Thread* find(ThreadId id);
    std::optional<Port> task_of(ThreadId id) const;
    void add_children();
    /// False once the process is gone.
    bool add_threads(uint32_t pid, Process& process, std::vector<Birth>& found);
    void release(Port thread);
    Position position_of(Port thread);

    os::mach::System& system_;
    uint32_t own_tid_;
    Nanoseconds started_at_ = wall_now();
    Nanoseconds next_listing_ = 0;
    std::map<uint32_t, Process> processes_;
    HashMap<uint32_t, Thread> threads_;
    std::optional<Stop> stop_;
    std::vector<std::string> warnings_;
};

}  // namespace sonde::debugger
