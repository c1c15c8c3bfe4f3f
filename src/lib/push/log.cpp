#include "lib/push/log.hpp"

namespace sonde::push_library {

void Log::start() {
    is_stopping_ = false;
    if (callback_ != nullptr && !thread_.joinable()) thread_ = std::thread([this] { run(); });
}

void Log::join() {
    {
        std::scoped_lock held(lock_);
        is_stopping_ = true;
    }
    wake_.notify_one();
    if (thread_.joinable()) thread_.join();
}

void Log::note(std::string_view message) {
    // A callback that blocks must not make the host's memory grow.
    constexpr size_t kMostWaiting = 1000;
    std::scoped_lock held(lock_);
    if (callback_ != nullptr && messages_.size() < kMostWaiting) messages_.emplace_back(message);
    wake_.notify_one();
}

void Log::run() {
    std::unique_lock held(lock_);
    while (true) {
        wake_.wait(held, [&] { return is_stopping_ || !messages_.empty(); });
        if (messages_.empty()) return;
        std::string message = std::move(messages_.front());
        messages_.pop_front();
        held.unlock();
        callback_(context_, message.c_str());
        held.lock();
    }
}

}  // namespace sonde::push_library
