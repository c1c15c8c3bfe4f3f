#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/units.hpp"

namespace sonde::engines::timer {

/// The thread that traces. Its exit is the only way to let go of a thread without stopping it, so
/// it is ended and replaced as needed. It works only while its owner waits for it.
class TracerThread {
public:
    /// The thread calls `before_exit` last, with the lock held.
    explicit TracerThread(std::function<void()> before_exit)
        : before_exit_(std::move(before_exit)) {}
    TracerThread(const TracerThread&) = delete;
    TracerThread& operator=(const TracerThread&) = delete;
    ~TracerThread() { end(); }

    /// Runs `work` on the thread. Its argument tells whether the thread is new, and so traces
    /// nothing. It returns how long the thread then waits for more work before it ends by itself,
    /// which keeps an owner that is held up from holding up the traced threads.
    void run(const std::function<Nanoseconds(bool is_new)>& work);
    /// Returns once all traced threads have been let go.
    void end();
    /// Keeps the thread from ending by itself, for a use of what `before_exit` uses.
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
