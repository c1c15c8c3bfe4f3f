#pragma once

#include "lib/core/host/host.hpp"
#include "lib/core/session.hpp"

/// The process's one profiler, through starts, stops, forks and exit. Thread-safe.
namespace sonde::lib {

Result<> start(Settings settings);
Result<> stop();
/// Runs `request` on the worker. Fails if the profiler is not running.
Result<> with_session(const std::function<Result<>(Session&)>& request);
/// These call `Session`'s functions of the same names. A forked child inherits the new setting.
Result<> set_paused(bool paused);
Result<> set_rate(double rate);

/// As `worker::hold`, for an exec or an exit that runs no handlers. False if there is no file to
/// write. Signal-safe.
bool hold_before_leaving(Session::Boundary boundary) noexcept;

/// Whether a new thread should register. Signal-safe.
bool wants_threads_registered() noexcept;

/// Whether the profiler has been started in this process, and not stopped. Signal-safe.
bool is_running() noexcept;
/// Whether the profiler samples the heap. Signal-safe.
bool samples_heap() noexcept;

/// Stops the library's threads for its lifetime, around a call that they would make fail or that
/// would harm them. They come back if the host's seccomp filters then allow it.
class WorkerPause {
public:
    /// The pause ends the current file, with a note that contains `change`, which completes "the
    /// program ...".
    explicit WorkerPause(const char* change) noexcept;
    WorkerPause(const WorkerPause&) = delete;
    WorkerPause& operator=(const WorkerPause&) = delete;
    ~WorkerPause();

private:
    /// Set only if this object has paused the worker.
    std::optional<host::Uninterrupted> uninterrupted_;
    /// The process that began the pause. A forked child has another pid.
    uint32_t parker_ = 0;
};

/// Calls `fork` or the like. A child that is to be profiled starts only once all of the host's fork
/// handlers have run, since starting allocates, and one of those may have the allocator locked.
int with_late_restart(const std::function<int()>& forks);

// For the host's exit, and for the start and the end of its fork handlers in a child.
void finish_at_exit() noexcept;
void reset_in_child() noexcept;
void restart_in_child() noexcept;

}  // namespace sonde::lib
