#pragma once

#include "debugger/debugger.hpp"

/// What /proc tells of a process that decides whether, and how, it can be stopped without harm.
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
    /// It is stopped for its tracer.
    bool is_trapped = false;
    /// For the thread, or for its process.
    uint64_t pending = 0;
    uint64_t blocked = 0;
    uint64_t ignored = 0;
    uint64_t caught = 0;
    /// Its id in its own pid namespace.
    uint32_t inner_tid = 0;
    uint32_t parent = 0;
    uint32_t real_user = 0;
    bool is_filtered = false;
    /// Nothing where the kernel does not count seccomp filters.
    std::optional<uint64_t> filters;
};

/// Whether the process has LeakSanitizer, whose check fails in a process that is traced.
bool checks_leaks(uint32_t tid);
/// Whether it has set up an io_uring, whose calls deliver a timer's signal before they return.
bool uses_io_uring(uint32_t tid);
/// Whether the thread has a young child, which is likely to exit soon, and ignores the SIGCHLD that
/// it then gets. The kernel discards that only while the thread is not traced.
bool expects_ignored_signal(ThreadId id);
/// Whether the thread has no seccomp filter but those that we have too.
bool has_only_our_filters(const ThreadState& state);
/// Whether the kernel takes up this wait again after a stop, with what is left of its time-out.
bool restarts_exactly(ThreadId id, const Position& wait);
/// Whether it is a wait of epoll's that Sonde can start again with no effect that shows: it has no
/// time-out, or it has lasted for `age` at most and that is no more than a scheduler's delay.
bool is_repeatable_epoll(const Position& wait, Nanoseconds age);

}  // namespace sonde::engines::timer
