#pragma once

#include <grp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <threads.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "in_process/signals/wait_interposers.hpp"

// The functions of libc that the libraries interpose on. docs/library.md says why, and the build
// reads their names from here.
// clang-format off
#define SONDE_INTERPOSED(X) \
    X(pthread_create) X(thrd_create) X(fork) X(daemon) X(_exit) X(_Exit) \
    X(execl) X(execle) X(execlp) X(execv) X(execve) X(execveat) X(execvp) X(execvpe) X(fexecve) \
    X(unshare) X(setns) X(chroot) \
    X(setuid) X(seteuid) X(setreuid) X(setresuid) X(setgid) X(setegid) \
    X(setregid) X(setresgid) X(setgroups) X(initgroups) \
    X(mlockall) X(sigaction) X(sigaltstack) X(prctl) X(syscall) SONDE_MASKED_WAITS(X)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): libc has named them.
namespace sonde::interposers {

/// What the host calls in their place. Each library has its own way to bring those calls here.
namespace entry {
#define SONDE_DECLARE_INTERPOSER(name) \
    [[gnu::visibility("default")]] decltype(::name) name asm("interposed_" #name);
SONDE_INTERPOSED(SONDE_DECLARE_INTERPOSER)
}  // namespace entry

/// What the host would have called: libc's own functions, or another interposer's.
struct Next {
#define SONDE_DECLARE_NEXT_FUNCTION(name) decltype(&::name) name = nullptr;
    SONDE_INTERPOSED(SONDE_DECLARE_NEXT_FUNCTION)
};

/// Each library has its own definition of this function. Signal-safe after the first call, which
/// its constructor makes unless an earlier one does.
const Next& next() noexcept;

/// For each library's constructor, once the host's calls arrive here. A sanitizer must see both
/// ends of a thread or neither, so `join` comes from the same place as `next().pthread_create`.
void begin_interposing(decltype(&pthread_join) join) noexcept;

}  // namespace sonde::interposers
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
