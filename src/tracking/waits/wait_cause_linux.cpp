#include <linux/futex.h>
#include <sys/syscall.h>

#include "tracking/waits/wait_cause.hpp"

namespace sonde::tracking {
namespace {

using journal::WaitKind;

WaitCause cause_of_futex(const SystemCall& call) {
    auto operation = static_cast<uint32_t>(call.arguments[1]);
    auto expected = static_cast<uint32_t>(call.arguments[2]);
    // pthread_join waits for the kernel to clear the thread's id. No lock's state is that large.
    constexpr uint32_t kLeastId = 4;
    constexpr uint32_t kContendedReadPhase = 2;
    if ((operation & ~FUTEX_CLOCK_REALTIME) == FUTEX_WAIT_BITSET && expected >= kLeastId &&
        expected <= FUTEX_TID_MASK)
        return {WaitKind::kJoin, call.arguments[0], expected};
    bool may_await_readers =
        (operation & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET && expected == kContendedReadPhase;
    return {may_await_readers ? WaitKind::kReaders : WaitKind::kLock, call.arguments[0]};
}

/// `has_descriptors` is false where a program uses the call to sleep.
WaitCause cause_of_poll(bool has_descriptors, uint64_t milliseconds = UINT64_MAX) {
    auto timeout = static_cast<int32_t>(milliseconds);
    return {.kind = has_descriptors ? WaitKind::kPoll : WaitKind::kSleep,
            .timeout = timeout >= 0 ? timeout * kMillisecond : INT64_MAX};
}

}  // namespace

WaitCause cause_of(const SystemCall& call) {
    const auto& arguments = call.arguments;
    switch (call.number) {
        case SYS_futex: return cause_of_futex(call);
        case SYS_flock:
        case SYS_fcntl:
        case SYS_semop:
        case SYS_semtimedop: return {WaitKind::kLock};
#ifdef SYS_poll
        case SYS_poll: return cause_of_poll(static_cast<uint32_t>(arguments[1]) != 0, arguments[2]);
        case SYS_select:
#endif
        case SYS_pselect6: return cause_of_poll(static_cast<uint32_t>(arguments[0]) != 0);
        case SYS_ppoll: return cause_of_poll(static_cast<uint32_t>(arguments[1]) != 0);
#ifdef SYS_epoll_wait
        case SYS_epoll_wait:
#endif
        case SYS_epoll_pwait: return cause_of_poll(true, arguments[3]);
        case SYS_epoll_pwait2:
        case SYS_io_uring_enter: return cause_of_poll(true);
#ifdef SYS_pause
        case SYS_pause:
#endif
        case SYS_nanosleep:
        case SYS_clock_nanosleep:
        case SYS_rt_sigsuspend:
        case SYS_rt_sigtimedwait: return {WaitKind::kSleep};
#ifdef SYS_vfork
        case SYS_vfork:
#endif
        case SYS_clone:
        case SYS_clone3:
        case SYS_wait4:
        case SYS_waitid: return {WaitKind::kChild};
        case SYS_accept:
        case SYS_accept4: return {WaitKind::kAccept};
        case SYS_connect:
        case SYS_recvfrom:
        case SYS_recvmsg:
        case SYS_recvmmsg:
        case SYS_sendto:
        case SYS_sendmsg:
        case SYS_sendmmsg: return {WaitKind::kNetwork};
        case SYS_msgrcv:
        case SYS_msgsnd:
        case SYS_mq_timedreceive:
        case SYS_mq_timedsend: return {WaitKind::kPipe};
        case SYS_fsync:
        case SYS_fdatasync:
        case SYS_sync:
        case SYS_syncfs:
        case SYS_sync_file_range:
        case SYS_msync:
        case SYS_fallocate:
        case SYS_ftruncate:
        case SYS_getdents64:
        case SYS_io_getevents: return {WaitKind::kDisk};
        default: return {};
    }
}

WaitCause cause_if_futex(SystemCall call) {
    call.number = SYS_futex;
    // Anything less is a descriptor or a count.
    constexpr Address kLeastAddress = 1 << 16;
    // Where the second argument is a count, as for poll, it is seldom 0 or has one of the flags.
    uint64_t operation = static_cast<uint32_t>(call.arguments[1]);
    uint64_t command = operation & FUTEX_CMD_MASK;
    bool is_wait =
        command == FUTEX_WAIT ||
        (command != operation && (command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI));
    if (call.arguments[0] < kLeastAddress || !is_wait) return {};
    WaitCause cause = cause_of(call);
    if (cause.kind == WaitKind::kLock) cause.kind = WaitKind::kUnknown;
    return cause;
}

}  // namespace sonde::tracking
