#include "lib/interposers/threads.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>

#include <cerrno>

#include "in_process/signals/seccomp.hpp"
#include "in_process/signals/timers.hpp"
#include "lib/core/control.hpp"
#include "lib/interposers/absence.hpp"
#include "lib/interposers/functions.hpp"

namespace sonde::interposers {
namespace {

constinit std::atomic<bool> registers_all = false;
constinit std::atomic<bool> has_started_threads = false;

/// A new thread's start routine and argument. They are not on the heap, since freeing them on the
/// new thread would give it a malloc arena of its own.
struct Launch {
    std::atomic<bool> is_taken = false;
    void (*body)() = nullptr;
    void* argument = nullptr;
};
constinit std::array<Launch, 1024> launches;

template <class Value>
Value begin_thread(void* taken) {
    Launch& launch = *static_cast<Launch*>(taken);
    auto* body = reinterpret_cast<Value (*)(void*)>(launch.body);
    void* argument = launch.argument;
    launch.is_taken = false;
    in_process::register_thread();
    errno = 0;
    return body(argument);
}

/// Until now the host had one thread, which would have registered by starting the profiler.
void register_first_thread() noexcept {
    int saved = errno;
    in_process::register_thread();
    errno = saved;
}

/// `create` takes a body and its argument, and returns 0 for success.
template <class Value, class Create>
int start_thread(Value (*body)(void*), void* argument, Create create) {
    if (!has_started_threads.exchange(true) && registers_all && !lib::is_running())
        register_first_thread();
    if (!registers_all && !lib::wants_threads_registered()) return create(body, argument);
    for (Launch& launch : launches) {
        if (launch.is_taken || launch.is_taken.exchange(true)) continue;
        launch.body = reinterpret_cast<void (*)()>(body);
        launch.argument = argument;
        int code = create(begin_thread<Value>, &launch);
        if (code != 0) launch.is_taken = false;
        return code;
    }
    // With no slot free, the worker finds the thread a little later.
    return create(body, argument);
}

}  // namespace

void register_all_threads() noexcept {
    // The host may never start the profiler, so this must be sure to cost it nothing that it needs.
    auto is_limited = [](int resource) {
        return in_process::soft_limit(resource) != RLIM_INFINITY;
    };
    registers_all = !in_process::has_filter() && !is_limited(RLIMIT_AS) && !is_limited(RLIMIT_DATA);
}

bool has_host_started_threads() noexcept { return has_started_threads; }

int entry::pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                          void* argument) noexcept {
    return start_thread(body, argument, [&](auto* first, void* given) {
        return retry_without_own_threads(
            [&] { return next().pthread_create(thread, attributes, first, given); },
            [](int code) { return code == EAGAIN; });
    });
}

int entry::thrd_create(thrd_t* thread, thrd_start_t body, void* argument) {
    static_assert(thrd_success == 0);
    return start_thread(body, argument, [&](auto* first, void* given) {
        return retry_without_own_threads([&] { return next().thrd_create(thread, first, given); },
                                         [](int code) { return code != thrd_success; });
    });
}

}  // namespace sonde::interposers
