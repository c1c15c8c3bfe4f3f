// The part of ProcDebugger that finds out what a thread waits for.
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <filesystem>

#include "debugger/proc_debugger.hpp"
#include "os/clock.hpp"

namespace sonde::debugger {
namespace {

using journal::WaitKind;

template <class Value>
std::optional<Value> read_value(os::MemoryReader& memory, ThreadId id, Address address) {
    Value value{};
    std::span bytes(reinterpret_cast<uint8_t*>(&value), sizeof value);
    return memory.read(id, address, bytes).size() == sizeof value ? std::optional(value)
                                                                  : std::nullopt;
}

/// The start of glibc's pthread_mutex_t.
struct Mutex {
    uint32_t lock, count, owner, users, kind;
};
/// And of its pthread_rwlock_t. Threads wait on the third word or the fourth.
struct ReadWriteLock {
    uint32_t readers, writers, phase_futex, writers_futex;
    uint64_t padding;
    uint32_t writer;
};

/// As in WaitCause.
struct LockState {
    uint32_t owner = 0;
    bool is_contended = true;
};

/// Nothing unless the futex is that of a lock which records its owner. That is 0 for a moment as
/// the lock changes hands.
std::optional<LockState> read_lock(os::MemoryReader& memory, ThreadId id,
                                   const Position& position) {
    constexpr uint32_t kContendedMutex = 2;
    constexpr uint32_t kContendedPhase = 3;
    constexpr uint32_t kMutexKindBits = 0x3f3;
    constexpr uint32_t kWriteLocked = 2;
    constexpr uint32_t kOneReader = 8;
    Address futex = position.arguments[0];
    uint32_t operation = static_cast<uint32_t>(position.arguments[1]) & FUTEX_CMD_MASK;
    auto expected = static_cast<uint32_t>(position.arguments[2]);
    if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2)
        return LockState{read_value<uint32_t>(memory, id, futex).value_or(0) & FUTEX_TID_MASK};
    bool is_robust = (expected & FUTEX_WAITERS) != 0;
    if ((expected == kContendedMutex || is_robust) && futex % alignof(Address) == 0) {
        auto mutex = read_value<Mutex>(memory, id, futex);
        // Other locks use the same values, and have anything next to their word.
        if (!mutex || (mutex->kind & ~kMutexKindBits) != 0 || mutex->owner > FUTEX_TID_MASK ||
            (mutex->users == 0 && mutex->owner != 0))
            return std::nullopt;
        return LockState{mutex->owner, is_robust ? (mutex->lock & FUTEX_WAITERS) != 0
                                                 : mutex->lock >= kContendedMutex};
    }
    if (expected != kContendedPhase) return std::nullopt;
    auto lock = read_value<ReadWriteLock>(
        memory, id,
        futex / sizeof(Address) * sizeof(Address) - offsetof(ReadWriteLock, phase_futex));
    if (!lock || lock->padding != 0 || lock->writer > FUTEX_TID_MASK) return std::nullopt;
    if ((lock->readers & kWriteLocked) == 0) return LockState{0, lock->readers >= kOneReader};
    return LockState{lock->writer};
}

void add_futex_timeout(os::MemoryReader& memory, ThreadId id, const Position& position,
                       tracking::WaitCause& cause) {
    constexpr int64_t kFarthest = int64_t{1} << 32;
    auto limit = position.arguments[3] != 0
                     ? read_value<timespec>(memory, id, position.arguments[3])
                     : std::nullopt;
    if (!limit || limit->tv_sec < 0 || limit->tv_sec > kFarthest) return;
    Nanoseconds time = limit->tv_sec * kSecond + limit->tv_nsec % kSecond;
    auto operation = static_cast<uint32_t>(position.arguments[1]);
    if ((operation & FUTEX_CMD_MASK) == FUTEX_WAIT) {
        cause.timeout = time;
    } else {
        cause.deadline =
            (operation & FUTEX_CLOCK_REALTIME) != 0 ? time - wall_now() + monotonic_now() : time;
    }
}

bool has_descriptor(int64_t number) {
    constexpr std::array<int64_t, 12> kCalls{SYS_read,    SYS_readv,    SYS_pread64, SYS_preadv,
                                             SYS_preadv2, SYS_write,    SYS_writev,  SYS_pwrite64,
                                             SYS_pwritev, SYS_pwritev2, SYS_splice,  SYS_sendfile};
    return std::ranges::count(kCalls, number) != 0;
}

bool is_timer(const std::string& link) {
    std::error_code ignored;
    return std::filesystem::read_symlink(link, ignored) == "anon_inode:[timerfd]";
}

WaitKind kind_of_descriptor(const std::string& link) {
    // Asking a network's file system could hold us up for as long as the thread.
    struct statx status{};
    if (::statx(AT_FDCWD, link.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0)
        return WaitKind::kUnknown;
    bool is_on_disk = S_ISBLK(status.stx_mode) || S_ISREG(status.stx_mode);
    return S_ISFIFO(status.stx_mode)   ? WaitKind::kPipe
           : S_ISSOCK(status.stx_mode) ? WaitKind::kNetwork
           : is_on_disk                ? WaitKind::kDisk
                                       : WaitKind::kInput;
}

}  // namespace

uint32_t ProcDebugger::outer_tid(ThreadId id, uint32_t inner) {
    auto [entry, is_new] = outer_tids_.try_emplace(id.pid);
    HashMap<uint32_t, uint32_t>& tids = entry->second;
    if (inner == 0 && !is_new) return 0;
    if (is_new ? own_tid(id) == id.tid : tids.empty()) return inner;
    if (!tids.contains(inner)) {
        for (uint32_t tid : os::threads_of(id.pid)) tids[own_tid({id.pid, tid})] = tid;
    }
    return tids[inner];
}

tracking::WaitCause ProcDebugger::examine_wait(ThreadId id, const Position& position) {
    tracking::WaitCause cause = tracking::cause_of({position.call_number, position.arguments});
    if (cause.futex != 0) {
        add_futex_timeout(*this, id, position, cause);
        if (auto lock = awaits_lock(cause.kind) ? read_lock(*this, id, position) : std::nullopt) {
            cause.follows_owner = true;
            cause.owner = lock->owner;
            cause.is_contended = lock->is_contended;
        }
        cause.owner = outer_tid(id, cause.owner);
    } else if (has_descriptor(position.call_number)) {
        std::string link =
            format("/proc/{}/fd/{}", id.tid, static_cast<int>(position.arguments[0]));
        cause.kind = kind_of_descriptor(link);
        if (cause.kind == WaitKind::kInput && is_timer(link)) cause.timeout = 0;
    } else if (auto now = cause.kind == WaitKind::kUnknown ? status(id) : std::nullopt) {
        // Outside any call, only a page fault or a signal makes a thread wait.
        using enum os::TaskStatus::State;
        if (position.call_number < 0 && now->state != kStopped) cause.kind = WaitKind::kPageFault;
        if (position.call_number >= 0 && now->state == kUninterruptible)
            cause.kind = WaitKind::kDisk;
    }
    return cause;
}

}  // namespace sonde::debugger
