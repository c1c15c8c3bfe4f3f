#include <pthread.h>

#include <csignal>
#include <cstdlib>

#include "lib/push/pusher.hpp"

namespace sonde::push_library {

void without_signals(const std::function<void()>& body) {
    sigset_t all{};
    sigset_t before{};
    sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    std::shared_ptr<sigset_t> restorer(
        &before, [](const sigset_t* mask) { ::pthread_sigmask(SIG_SETMASK, mask, nullptr); });
    body();
}

void watch_process(void (*handler)(), void (*in_child)()) {
    std::ignore = std::atexit(handler);
    ::pthread_atfork(nullptr, nullptr, in_child);
}

}  // namespace sonde::push_library
