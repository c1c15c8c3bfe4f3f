#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/feedback.hpp"
#include "sonde/push.h"

namespace sonde::push_library {

/// Passes messages to the host's callback, one at a time. It has a thread for that, since the
/// callback needs the host's descriptors and the pusher's other threads do not have them.
class Log final : public Feedback {
public:
    explicit Log(const sonde_push_options& options)
        : callback_(options.log), context_(options.log_context) {}
    Log(const Log&) = delete;
    Log& operator=(const Log&) = delete;
    ~Log() override { join(); }

    /// It throws if the thread cannot start. Without a callback, there is none.
    void start();
    /// Returns once all messages have been passed on.
    void join();
    void note(std::string_view message) override;

private:
    void run();

    void (*callback_)(void* context, const char* message);
    void* context_;
    std::mutex lock_;
    std::condition_variable wake_;
    std::deque<std::string> messages_;
    bool is_stopping_ = false;
    std::thread thread_;
};

}  // namespace sonde::push_library
