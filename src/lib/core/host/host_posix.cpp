#include <pthread.h>
#include <sys/resource.h>

#include <cerrno>
#include <csignal>

#include "lib/core/host/host.hpp"
#include "os/posix.hpp"

namespace sonde::lib::host {
namespace {

class WithoutWriteSignals {
public:
    WithoutWriteSignals() noexcept {
        sigset_t pending;
        ::sigpending(&pending);
        for (int signal : {SIGXFSZ, SIGPIPE}) {
            if (sigismember(&pending, signal) == 0) sigaddset(&ours_, signal);
        }
        ::pthread_sigmask(SIG_BLOCK, &ours_, &before_);
    }
    WithoutWriteSignals(const WithoutWriteSignals&) = delete;
    WithoutWriteSignals& operator=(const WithoutWriteSignals&) = delete;
    ~WithoutWriteSignals() {
        for (int signal : {SIGXFSZ, SIGPIPE}) {
            if (sigismember(&ours_, signal) != 0) posix::discard_pending(signal);
        }
        ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
    }

private:
    sigset_t ours_{};
    sigset_t before_{};
};

}  // namespace

Nanoseconds kernel_time() {
    rusage usage{};
    ::getrusage(RUSAGE_SELF, &usage);
    return usage.ru_stime.tv_sec * kSecond + Nanoseconds{usage.ru_stime.tv_usec} * 1000;
}

Uninterrupted::Uninterrupted() noexcept : error_(errno) {
    ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state_);
}

Uninterrupted::~Uninterrupted() {
    ::pthread_setcancelstate(state_, nullptr);
    errno = error_;
}

void without_write_signals(const std::function<void()>& write) {
    WithoutWriteSignals quiet;
    write();
}

}  // namespace sonde::lib::host
