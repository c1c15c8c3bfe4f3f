#pragma once

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>

#include <csignal>

#include "in_process/signals/interrupted_call.hpp"

/// What ppoll becomes with _FORTIFY_SOURCE.
// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" int __ppoll_chk(pollfd*, nfds_t, const timespec*, const sigset_t*, size_t);

/// libc's waits that have a signal mask of their own.
#define SONDE_MASKED_WAITS(X) X(ppoll) X(__ppoll_chk) X(pselect) X(epoll_pwait) X(sigsuspend)

#define SONDE_NOTED_WAIT(name, number, parameters, first, ...)                             \
    int name parameters {                                                                  \
        sonde::in_process::note_wait(number, sonde::in_process::as_argument(first), mask); \
        return next().name(__VA_ARGS__);                                                   \
    }

/// Defines interposers for those waits, in a library that has `next()`. They end in a tail call,
/// and so leave no frame on the stack.
#define SONDE_DEFINE_MASKED_WAITS                                                                  \
    SONDE_NOTED_WAIT(                                                                              \
        ppoll, SYS_ppoll,                                                                          \
        (pollfd * files, nfds_t count, const timespec* timeout, const sigset_t* mask), files,      \
        files, count, timeout, mask)                                                               \
    SONDE_NOTED_WAIT(__ppoll_chk, SYS_ppoll,                                                       \
                     (pollfd * files, nfds_t count, const timespec* timeout, const sigset_t* mask, \
                      size_t size),                                                                \
                     files, files, count, timeout, mask, size)                                     \
    SONDE_NOTED_WAIT(pselect, SYS_pselect6,                                                        \
                     (int count, fd_set* reads, fd_set* writes, fd_set* errors,                    \
                      const timespec* timeout, const sigset_t* mask),                              \
                     count, count, reads, writes, errors, timeout, mask)                           \
    SONDE_NOTED_WAIT(epoll_pwait, SYS_epoll_pwait,                                                 \
                     (int set, epoll_event* events, int count, int timeout, const sigset_t* mask), \
                     set, set, events, count, timeout, mask)                                       \
    SONDE_NOTED_WAIT(sigsuspend, SYS_rt_sigsuspend, (const sigset_t* mask), mask, mask)
