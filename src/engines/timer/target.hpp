#pragma once

#include "debugger/debugger.hpp"

/// The facts from /proc that decide whether, and how, a process can be stopped without harm.
namespace sonde::engines::timer {

using debugger::Position;
using debugger::ThreadId;

/// From a thread's /proc/TID/status.
struct ThreadState {
    static std::optional<ThreadState> of(uint32_t tid);

    bool blocks(int signal) const { return has(blocked, signal); }
    bool catches(int signal) const { return has(caught, signal); }
    /// Whether the kernel would discard the signal if the thread were not traced.
    bool ignores(int signal) const;
    static bool has(uint64_t signals, int signal) { return (signals >> (signal - 1) & 1) != 0; }

    bool is_dead = false;
    /// The thread is in a ptrace stop.
    bool is_trapped = false;
    /// The signals pending for the thread, or for its process.
    uint64_t pending = 0;
    uint64_t blocked = 0;
    uint64_t ignored = 0;
    uint64_t caught = 0;
    /// The thread's id in its own pid namespace.
    uint32_t inner_tid = 0;
    uint32_t parent = 0;
    uint32_t real_user = 0;
    bool is_filtered = false;
    /// Nothing where the kernel does not count seccomp filters.
    std::optional<uint64_t> filters;
};

/// Whether the process has LeakSanitizer, whose check fails in a process that is traced.
bool checks_leaks(uint32_t tid);
/// Whether the process has an io_uring, whose system calls deliver a timer's signal before they
/// return.
bool uses_io_uring(uint32_t tid);
/// Whether the thread ignores SIGCHLD and has a young child, which is likely to exit soon. The
/// kernel discards an ignored signal only while the thread is not traced.
bool expects_ignored_signal(ThreadId id);
/// Whether the thread has no seccomp filter but those that we have too.
bool has_only_our_filters(const ThreadState& state);
/// Whether the kernel restarts this blocking call after a ptrace stop, with the remaining time-out.
bool restarts_exactly(ThreadId id, const Position& wait);
/// Whether `wait` is an epoll call that Sonde can restart unnoticed: either it has no time-out, or
/// `age`, an upper bound on its duration so far, is within ordinary scheduling delay.
bool is_repeatable_epoll(const Position& wait, Nanoseconds age);

}  // namespace sonde::engines::timer
