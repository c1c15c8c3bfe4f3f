#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/units.hpp"

namespace sonde::engines::timer {

/// The thread that acts as the ptrace tracer. Its exit is the only way to detach a tracee without
/// stopping it, so it is ended and replaced as needed. It runs only while its owner waits for it.
class TracerThread {
public:
    /// The thread calls `before_exit` last, with the lock held.
    explicit TracerThread(std::function<void()> before_exit)
        : before_exit_(std::move(before_exit)) {}
    TracerThread(const TracerThread&) = delete;
    TracerThread& operator=(const TracerThread&) = delete;
    ~TracerThread() { end(); }

    /// Runs `work` on the tracer thread. `is_new` says that the thread has just started, and so
    /// traces nothing. `work` returns how long the thread then waits for more work before it exits,
    /// so that a stalled owner cannot stall the tracees.
    void run(const std::function<Nanoseconds(bool is_new)>& work);
    /// Returns once all tracees have been detached.
    void end();
    /// Keeps the thread from exiting by itself. Hold this lock to use any state that `before_exit`
    /// uses.
    std::unique_lock<std::recursive_mutex> lock() const { return std::unique_lock(mutex_); }

private:
    void serve();

    std::function<void()> before_exit_;
    mutable std::recursive_mutex mutex_;
    std::condition_variable_any changed_;
    std::thread thread_;
    int tid_ = 0;
    bool is_serving_ = false;
    const std::function<Nanoseconds(bool)>* work_ = nullptr;
    std::exception_ptr failure_;
};

}  // namespace sonde::engines::timer
