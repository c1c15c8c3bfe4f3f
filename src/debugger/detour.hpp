#pragma once

#include "base/hash_map.hpp"
#include "debugger/tracee.hpp"

/// Having a stopped thread make system calls, in a way that survives the tracer's death.
///
/// A detour is a few instructions that are written into the unused end of a page of the process's
/// code. They make one call, put every register back and jump to where the thread was. So a thread
/// that is let go at any moment finds its own way back. Only x86-64 has them: on arm64 the jump
/// would cost a register, and a system call discards the state of SVE.
namespace sonde::debugger {

constexpr bool kHasDetours = unwind::kNativeCpu == journal::Cpu::kAmd64;

/// System calls that a stopped thread makes for its tracer.
class Injection {
public:
    /// The most that `constant` takes.
    static constexpr size_t kMostData = 64;

    /// The thread must have stopped for a signal, an interrupt or at the end of a system call.
    /// Nothing if it cannot make calls now.
    static std::optional<Injection> begin(uint32_t tid);

    /// Puts `data` where the next call can read it, and returns that address.
    Address constant(std::span<const std::byte> data) const;
    /// The address of one word that a call may write, and what it holds.
    Address output() const { return output_; }
    uint64_t read_output() const;
    /// The call's result, or a negated error number. Nothing once a signal or an exit has come
    /// between.
    std::optional<int64_t> call(int64_t number, std::array<uint64_t, 4> arguments);

    struct Outcome {
        /// The status of a stop that came between, as waitid gives it, or 0. It is still to be
        /// dealt with.
        int other_stop = 0;
        /// False if the thread has exited, or got no CPU in time and is still on its detour.
        bool is_stopped = true;
    };
    /// Leaves the thread as `begin` found it. After that it must be detached, not continued: only
    /// so does the kernel restart a call that the first stop interrupted.
    Outcome finish();

private:
    explicit Injection(Tracee tracee) : tracee_(tracee) {}
    /// Lets the thread run to its next stop. False unless that is at a system call.
    bool step();

    Tracee tracee_;
    Address detour_ = 0;
    Address output_ = 0;
    uint64_t saved_output_ = 0;
    Outcome outcome_;
};

/// The backstop for a transfer that tracing has cut short: the thread makes a second call for the
/// rest, and the program sees the sum.
class TransferRepair {
public:
    /// For each stop. `is_our_doing` says that nothing would have woken the thread had it not been
    /// traced. Returns where the thread is in its own code.
    Position on_stop(Tracee& tracee, bool is_our_doing);
    /// For a thread that has exited or called exec.
    void forget(uint32_t tid) { repairs_.erase(tid); }

private:
    struct Repair {
        Address detour = 0;
        /// As of the end of the first call, but with the count of all calls so far.
        Tracee cut;
    };

    HashMap<uint32_t, Repair> repairs_;
};

/// Lets a thread that has stopped inside a system call, as at an exec, run to the end of it.
bool run_to_end_of_call(uint32_t tid);

}  // namespace sonde::debugger
