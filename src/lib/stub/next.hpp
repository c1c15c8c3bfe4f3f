#pragma once

#include <aio.h>
#include <dlfcn.h>
#include <mqueue.h>
#include <netdb.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <threads.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "in_process/signals/wait_interposers.hpp"

// clang-format off
#define SONDE_STUB_INTERPOSED(X) \
    X(pthread_create) X(thrd_create) X(_exit) X(execve) X(execveat) X(execvpe) X(fexecve) \
    X(posix_spawn) X(posix_spawnp) X(system) X(popen) X(dlclose) X(syscall) X(prctl) \
    X(mlockall) X(mprotect) X(sigaltstack) X(setuid) X(setreuid) X(setresuid) X(sigaction) \
    X(timer_create) X(mq_notify) X(getaddrinfo_a) X(aio_read) X(aio_read64) X(aio_write) \
    X(aio_write64) X(aio_fsync) X(aio_fsync64) X(lio_listio) X(lio_listio64) \
    SONDE_MASKED_WAITS(X)
// clang-format on

namespace sonde::stub {

/// libc's own functions, or the next interposer's.
struct Next {
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is a declarator.
#define SONDE_STUB_DECLARE(name) decltype(&::name) name = nullptr;
    SONDE_STUB_INTERPOSED(SONDE_STUB_DECLARE)
};

/// Signal-safe after the first call, which happens in the stub's constructor at the latest.
const Next& next() noexcept;

}  // namespace sonde::stub
