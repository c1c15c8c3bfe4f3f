#include "engines/timer/tracer_thread.hpp"

#include <unistd.h>

#include <csignal>
#include <utility>

#include "debugger/debugger.hpp"

namespace sonde::engines::timer {

void TracerThread::serve() {
    debugger::request_low_latency();
    std::unique_lock lock(mutex_);
    tid_ = ::gettid();
    for (bool is_new = true; work_ != nullptr; is_new = false) {
        Nanoseconds patience = 0;
        try {
            patience = (*work_)(is_new);
        } catch (...) {
            failure_ = std::current_exception();
        }
        work_ = nullptr;
        changed_.notify_one();
        changed_.wait_for(lock, std::chrono::nanoseconds(patience),
                          [&] { return work_ != nullptr || !is_serving_; });
    }
    is_serving_ = false;
    before_exit_();
}

void TracerThread::run(const std::function<Nanoseconds(bool)>& work) {
    std::unique_lock lock(mutex_);
    if (!is_serving_) {
        lock.unlock();
        end();
        lock.lock();
        thread_ = std::thread(&TracerThread::serve, this);
        is_serving_ = true;
    }
    work_ = &work;
    changed_.notify_one();
    changed_.wait(lock, [&] { return work_ == nullptr; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void TracerThread::end() {
    if (!thread_.joinable()) return;
    {
        std::scoped_lock lock(mutex_);
        is_serving_ = false;
    }
    changed_.notify_one();
    thread_.join();
    // `join` returns before the kernel has detached the thread's tracees.
    while (::tgkill(::getpid(), tid_, 0) == 0) std::this_thread::yield();
}

}  // namespace sonde::engines::timer
