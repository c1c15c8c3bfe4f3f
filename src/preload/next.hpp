#pragma once

#include <grp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "in_process/wait_interposers.hpp"

// clang-format off
#define SONDE_INTERPOSED(X) \
    X(pthread_create) X(fork) X(daemon) X(_exit) X(execve) X(execveat) X(execvpe) X(fexecve) \
    X(unshare) X(setns) X(setuid) X(seteuid) X(setreuid) X(setresuid) X(setgid) X(setegid) \
    X(setregid) X(setresgid) X(setgroups) X(initgroups) X(pthread_join) \
    X(mlockall) X(sigaction) X(prctl) X(syscall) SONDE_MASKED_WAITS(X)
// clang-format on

namespace sonde::preload {

/// libc's own functions, or the next interposer's.
struct Next {
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is a declarator.
#define SONDE_DECLARE(name) decltype(&::name) name = nullptr;
    SONDE_INTERPOSED(SONDE_DECLARE)
};

/// Signal-safe after the first call, which our constructor makes unless an earlier one does.
const Next& next() noexcept;

}  // namespace sonde::preload
