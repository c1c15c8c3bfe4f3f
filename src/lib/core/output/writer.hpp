#pragma once

#include <atomic>
#include <functional>

#include "in_process/state/process.hpp"

namespace sonde::lib {

/// The thread that makes files, so that the worker can go on reading samples. It shares the
/// worker's descriptors, so only the worker can start it, and only the worker uses this.
class Writer {
public:
    Writer() = default;
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer();

    /// Starts and joins an empty thread; call it on a host thread. A new thread needs memory from
    /// the host's allocator, which may not be thread-safe. libc keeps that memory when a thread
    /// ends, so `start` then needs none.
    static void prepare();
    /// Does nothing if it has started.
    void start();
    /// Runs `job` once the last has finished. Without a thread, it runs before this returns.
    void run(std::function<void()> job);
    bool is_busy() const { return is_busy_; }
    void wait() const;

private:
    void serve();

    bool has_thread_ = false;
    std::function<void()> job_;
    std::atomic<bool> is_busy_ = false;
    std::atomic<bool> is_ending_ = false;
};

}  // namespace sonde::lib
