#include "lib/core/output/writer.hpp"

#include "lib/core/host/own_thread.hpp"

namespace sonde::lib {

Writer::~Writer() {
    wait();
    is_ending_ = true;
    wake_own_threads();
    join_own_thread(Role::kWriter);
}

void Writer::prepare() {
    if (start_own_thread(Role::kWriter, [](void* /*unused*/) {}, nullptr))
        join_own_thread(Role::kWriter);
}

void Writer::start() {
    auto body = [](void* self) { static_cast<Writer*>(self)->serve(); };
    if (has_thread_ || !start_own_thread(Role::kWriter, body, this)) return;
    has_thread_ = true;
    await_own_thread(Role::kWriter);
}

void Writer::run(std::function<void()> job) {
    if (!has_thread_) return job();
    wait();
    job_ = std::move(job);
    is_busy_ = true;
    wake_own_threads();
}

void Writer::wait() const {
    rest_until([&] { return !is_busy_; });
}

void Writer::serve() {
    while (true) {
        rest_until([&] { return is_busy_ || is_ending_; });
        if (!is_busy_) return;
        std::exchange(job_, nullptr)();
        is_busy_ = false;
        wake_own_threads();
        // The worker may have put something off.
        in_process::doorbell.ring();
    }
}

}  // namespace sonde::lib
