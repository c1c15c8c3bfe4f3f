#pragma once

#include <sys/uio.h>

#include <climits>
#include <csignal>

#include "debugger/family.hpp"

namespace sonde::debugger {

/// Whether a seccomp filter forbids us ptrace.
bool is_ptrace_filtered();
/// As `check_stoppable`, but the error gives the cause without naming the process.
Result<> probe_stopping(uint32_t pid);

/// The part of a Debugger that Linux serves through /proc, without stopping any thread.
class ProcDebugger : public Debugger {
public:
    /// Fails unless /proc shows our own pid namespace.
    static Result<> check_proc();

    ProcDebugger();
    ProcDebugger(const ProcDebugger&) = delete;
    ProcDebugger& operator=(const ProcDebugger&) = delete;
    ~ProcDebugger() override;

    void follow(uint32_t pid, bool is_old) override { family_.follow(pid, is_old); }
    std::vector<Birth> births() override { return family_.births(); }
    void forget(ThreadId id) override;
    std::optional<Activity> activity(ThreadId id) override;
    std::optional<os::TaskStatus> status(ThreadId id) override;
    bool shares_our_cpu(const os::TaskStatus& status) override;
    std::optional<Position> peek(ThreadId id) override;
    bool examines_waits() const override { return true; }
    tracking::WaitCause examine_wait(ThreadId id, const Position& position) override;
    Bytes read(ThreadId id, Address start, std::span<uint8_t> buffer) override;
    uint32_t own_tid(ThreadId id) override;
    bool gather(ThreadId id, std::span<const MemoryPiece> pieces) override;
    bool is_mapped(ThreadId id, const tracking::MappedFile& file) override;

protected:
    Family& family() { return family_; }
    /// As `wait`. SIGTSTP (Ctrl-Z) stays blocked except during a call with `may_pause`.
    void sleep(int wake, Nanoseconds timeout, bool may_pause);

private:
    enum Entry : uint8_t { kSchedstat, kStat, kSyscall };

    /// The text is valid until the next call. Opening a file costs several times as much as reading
    /// it, so up to `most_held_` files stay open.
    std::string_view read_entry(ThreadId id, Entry entry);

    /// Our id for the thread that the process of `id` knows as `inner`; 0 if there is none.
    uint32_t outer_tid(ThreadId id, uint32_t inner);

    sigset_t usual_mask_{};
    /// By pid, our ids of its threads by their own. It is empty where the two are the same.
    HashMap<uint32_t, HashMap<uint32_t, uint32_t>> outer_tids_;
    Family family_;
    HashMap<std::pair<uint32_t, Entry>, Handle> held_;
    /// The other file descriptors are left for opening binaries.
    size_t most_held_ = tracking::descriptor_limit() / 4;
    std::array<char, PATH_MAX> buffer_{};
    std::vector<iovec> vectors_;
    bool has_schedstat_;
    uint64_t synthetic_timeslices_ = 0;
    bool may_copy_;
};

}  // namespace sonde::debugger
