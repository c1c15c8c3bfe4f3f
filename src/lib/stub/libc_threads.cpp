// Interposes the functions for which libc starts threads internally, bypassing the interposed
// pthread_create.
#include <sys/single_threaded.h>

#include "in_process/signals/signal.hpp"
#include "lib/stub/channel.hpp"
#include "lib/stub/next.hpp"
#include "lib/stub/sampling.hpp"
#include "lib/stub/threads.hpp"

namespace sonde::stub {
namespace {

/// glibc puts its own handler in place of ours when it starts the second thread.
template <class Function, class... Values>
int keeping_handler(Function* function, Values... values) noexcept {
    bool was_alone = __libc_single_threaded != 0;
    int result = function(values...);
    if (was_alone && __libc_single_threaded == 0 && is_sampling()) in_process::install_handler();
    return result;
}

using Callback = void (*)(sigval);

/// The program's SIGEV_THREAD callbacks. Nothing tells when a callback has run for the last time,
/// so its entry is never freed. Each entry has its own trampoline in kTrampolines.
constinit std::array<std::atomic<Callback>, 32> callbacks{};

template <size_t Place>
void begin_callback(sigval value) {
    join_recording();
    callbacks[Place].load()(value);
}

constexpr auto kTrampolines = []<size_t... Places>(std::index_sequence<Places...>) {
    return std::array{begin_callback<Places>...};
}(std::make_index_sequence<callbacks.size()>());

/// Returns `event`, or `copy` with a callback that has its thread sampled.
template <class Event>
Event* with_sampled_callback(Event* event, sigevent& copy) noexcept {
    if (event == nullptr || !is_recording() || event->sigev_notify != SIGEV_THREAD) return event;
    Callback wanted = event->sigev_notify_function;
    for (size_t place = 0; wanted != nullptr && place < callbacks.size(); place++) {
        Callback present = nullptr;
        if (!callbacks[place].compare_exchange_strong(present, wanted) && present != wanted)
            continue;
        copy = *event;
        copy.sigev_notify_function = kTrampolines[place];
        return &copy;
    }
    return event;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
#pragma GCC visibility push(default)
extern "C" {

int timer_create(clockid_t clock, sigevent* event, timer_t* timer) noexcept {
    sigevent copy{};
    return keeping_handler(next().timer_create, clock, with_sampled_callback(event, copy), timer);
}

int mq_notify(mqd_t queue, const sigevent* event) noexcept {
    sigevent copy{};
    return keeping_handler(next().mq_notify, queue, with_sampled_callback(event, copy));
}

int getaddrinfo_a(int mode, gaicb** requests, int count, sigevent* event) {
    sigevent copy{};
    return keeping_handler(next().getaddrinfo_a, mode, requests, count,
                           with_sampled_callback(event, copy));
}

#define SONDE_STUB_ASYNCHRONOUS_IO(suffix)                                       \
    int aio_read##suffix(aiocb##suffix* request) noexcept {                      \
        return keeping_handler(next().aio_read##suffix, request);                \
    }                                                                            \
    int aio_write##suffix(aiocb##suffix* request) noexcept {                     \
        return keeping_handler(next().aio_write##suffix, request);               \
    }                                                                            \
    int aio_fsync##suffix(int operation, aiocb##suffix* request) noexcept {      \
        return keeping_handler(next().aio_fsync##suffix, operation, request);    \
    }                                                                            \
    int lio_listio##suffix(int mode, aiocb##suffix* const* requests, int count,  \
                           sigevent* event) noexcept {                           \
        sigevent copy{};                                                         \
        return keeping_handler(next().lio_listio##suffix, mode, requests, count, \
                               with_sampled_callback(event, copy));              \
    }
SONDE_STUB_ASYNCHRONOUS_IO()
SONDE_STUB_ASYNCHRONOUS_IO(64)
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)

}  // namespace sonde::stub
