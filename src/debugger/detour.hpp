#pragma once

#include "base/hash_map.hpp"
#include "debugger/tracee.hpp"

/// System call injection into a stopped thread, in a way that survives the tracer's death.
///
/// A detour is a trampoline: a few instructions written into the unused end of one of the process's
/// code pages. It makes one system call, restores every register and jumps back to where the thread
/// was. So the thread recovers by itself whenever it is detached. Only x86-64 has detours: on arm64
/// the jump would clobber a register, and a system call discards the SVE state.
namespace sonde::debugger {

constexpr bool kHasDetours = unwind::kNativeCpu == journal::Cpu::kAmd64;

/// System calls that a stopped thread makes for its tracer.
class Injection {
public:
    /// The most bytes that `constant` accepts.
    static constexpr size_t kMostData = 64;

    /// The thread must have stopped for a signal, an interrupt or at the end of a system call.
    /// Nothing if it cannot make calls now.
    static std::optional<Injection> begin(uint32_t tid);

    /// Puts `data` where the next call can read it, and returns that address.
    Address constant(std::span<const std::byte> data) const;
    /// The address of one word that a call may write, and what it holds.
    Address output() const { return output_; }
    uint64_t read_output() const;
    /// The call's result, or a negated error number. Nothing once a signal or an exit has
    /// interrupted the injection.
    std::optional<int64_t> call(int64_t number, std::array<uint64_t, 4> arguments);

    struct Outcome {
        /// The waitid status of a ptrace stop that interrupted the injection, or 0. The caller must
        /// still handle that stop.
        int other_stop = 0;
        /// False if the thread has exited, or got no CPU in time and is still on its detour.
        bool is_stopped = true;
    };
    /// Restores the thread as `begin` found it. The caller must then detach the thread, not
    /// continue it: only then does the kernel restart a system call that the first stop
    /// interrupted.
    Outcome finish();

private:
    explicit Injection(Tracee tracee) : tracee_(tracee) {}
    /// Lets the thread run to its next ptrace stop. False unless that is a syscall stop.
    bool step();

    Tracee tracee_;
    Address detour_ = 0;
    Address output_ = 0;
    uint64_t saved_output_ = 0;
    Outcome outcome_;
};

/// Repairs a short read or write that tracing has caused: the thread makes a second system call for
/// the remaining bytes, and the program sees the total.
class TransferRepair {
public:
    /// Call at each ptrace stop. `is_our_doing` says that nothing would have woken the thread had
    /// it not been traced. Returns the thread's position in its own code, never in a detour.
    Position on_stop(Tracee& tracee, bool is_our_doing);
    /// For a thread that has exited or called exec.
    void forget(uint32_t tid) { repairs_.erase(tid); }

private:
    struct Repair {
        Address detour = 0;
        /// The registers at the end of the first call, but with the byte count of all calls so far.
        Tracee cut;
    };

    HashMap<uint32_t, Repair> repairs_;
};

/// Lets a thread that has stopped inside a system call, as at an exec, run to the end of it.
bool run_to_end_of_call(uint32_t tid);

}  // namespace sonde::debugger
