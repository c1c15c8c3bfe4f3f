#include "profile/waits/kinds.hpp"

namespace sonde::profile {
namespace {

using journal::WaitKind;

/// Parts of the names of Linux's functions. The first entry that any frame has decides.
constexpr auto kKernelFunctions = std::to_array<std::pair<std::string_view, WaitKind>>({
    {"exc_page_fault", WaitKind::kPageFault},
    {"do_mem_abort", WaitKind::kPageFault},
    {"handle_mm_fault", WaitKind::kPageFault},
    {"futex", WaitKind::kLock},
    {"nanosleep", WaitKind::kSleep},
    {"sigsuspend", WaitKind::kSleep},
    {"sigtimedwait", WaitKind::kSleep},
    {"sys_pause", WaitKind::kSleep},
    {"sys_wait", WaitKind::kChild},
    {"kernel_clone", WaitKind::kChild},
    {"sys_accept", WaitKind::kAccept},
    {"do_sys_poll", WaitKind::kPoll},
    {"core_sys_select", WaitKind::kPoll},
    {"epoll_wait", WaitKind::kPoll},
    {"epoll_pwait", WaitKind::kPoll},
    {"io_uring_enter", WaitKind::kPoll},
    {"pipe_", WaitKind::kPipe},
    {"fifo_open", WaitKind::kPipe},
    {"sock_", WaitKind::kNetwork},
    {"sys_recv", WaitKind::kNetwork},
    {"sys_send", WaitKind::kNetwork},
    {"sys_connect", WaitKind::kNetwork},
    {"tty_read", WaitKind::kInput},
    {"eventfd_read", WaitKind::kInput},
    {"timerfd_read", WaitKind::kInput},
    {"signalfd_read", WaitKind::kInput},
    {"inotify_read", WaitKind::kInput},
    {"sys_flock", WaitKind::kLock},
    {"fcntl_setlk", WaitKind::kLock},
    {"semtimedop", WaitKind::kLock},
    {"io_schedule", WaitKind::kDisk},
    {"sync", WaitKind::kDisk},
    {"folio_", WaitKind::kDisk},
    {"blk", WaitKind::kDisk},
    {"jbd2_", WaitKind::kDisk},
    {"ext4_", WaitKind::kDisk},
    {"xfs_", WaitKind::kDisk},
    {"btrfs_", WaitKind::kDisk},
    {"balance_dirty_pages", WaitKind::kDisk},
    {"rwsem_down", WaitKind::kLock},
    {"mutex_lock", WaitKind::kLock},
});

/// Parts of the names of the functions in which a thread waits until it is told to go on.
constexpr auto kNativeConditions = std::to_array<std::string_view>(
    {"cond_wait", "cond_timedwait", "cond_clockwait", "sem_wait", "sem_timedwait", "sem_clockwait",
     "condition_variable", "Condvar::wait", "thread::park", "Parker::park", "runtime.notesleep",
     "runtime.notetsleep", "thread::join", "pthread_join", "gomp_barrier", "gomp_team_barrier"});
/// A thread that has been told to go on may then have to wait for the condition's mutex.
constexpr auto kMutexWaits = std::to_array<std::string_view>({"lll_lock_wait", "mutex_cond_lock"});
/// Interpreters make even their locks of those, so there the script's own function decides.
constexpr auto kScriptConditions = std::to_array<std::string_view>(
    {"Condition.wait", "Thread.join", "_wait_for_tstate_lock", "Thread#join", "Thread#value",
     "Queue#pop", "Queue#deq", "Queue#shift", "ConditionVariable#wait", "#sleep"});

bool has_any(std::string_view name, std::span<const std::string_view> parts) {
    return std::ranges::any_of(parts,
                               [&](std::string_view part) { return name.find(part) != name.npos; });
}

}  // namespace

std::string_view label_of(WaitKind kind) {
    constexpr std::array<std::string_view, journal::kWaitKinds> kLabels{
        "other",      "ready", "throttled", "lock",    "child", "child", "sleep", "disk",
        "page-fault", "pipe",  "network",   "network", "poll",  "input", "lock"};
    return kLabels[raw(kind) < kLabels.size() ? raw(kind) : 0];
}

bool WaitNames::is_in_kernel(Index stack) const {
    return stack != kNone &&
           profile_.frames[profile_.stacks[stack].frame].category == Category::kKernel;
}

std::string_view WaitNames::name_of(Index stack) const {
    return profile_.function_name(profile_.function_of(stack));
}

Index WaitNames::without_scheduler(Index stack) const {
    Index outermost = kNone;
    for (Index at = stack; is_in_kernel(at); at = profile_.stacks[at].parent) {
        if (name_of(at) == "schedule" || name_of(at) == "__schedule") outermost = at;
    }
    Index caller = outermost != kNone ? profile_.stacks[outermost].parent : kNone;
    return caller != kNone ? caller : stack;
}

WaitKind WaitNames::kind_by_kernel_frames(Index stack) const {
    for (auto [part, kind] : kKernelFunctions) {
        for (Index at = stack; is_in_kernel(at); at = profile_.stacks[at].parent) {
            if (has_any(name_of(at), {&part, 1})) return kind;
        }
    }
    return WaitKind::kUnknown;
}

WaitKind WaitNames::kind_of(WaitKind seen, Index stack) {
    if (seen == WaitKind::kReaders && !waits_to_write(stack)) seen = WaitKind::kLock;
    if (seen == WaitKind::kUnknown) {
        auto [entry, is_new] = kinds_.try_emplace(stack);
        if (is_new) entry->second = kind_by_kernel_frames(stack);
        seen = entry->second;
    }
    // Ruby sleeps on a futex, or in a poll that another thread can end.
    bool may_be_sleep = seen == WaitKind::kLock || seen == WaitKind::kPoll;
    return may_be_sleep && waiting_script(stack) == "Kernel#sleep" ? WaitKind::kSleep : seen;
}

template <class IsWanted>
Index WaitNames::find_near_leaf(Index stack, IsWanted is_wanted) const {
    // A function further up may only have called back the code that waits.
    constexpr int kDeepest = 12;
    while (is_in_kernel(stack)) stack = profile_.stacks[stack].parent;
    for (int depth = 0; stack != kNone && depth < kDeepest; depth++) {
        if (is_wanted(stack)) return stack;
        stack = profile_.stacks[stack].parent;
    }
    return kNone;
}

std::string_view WaitNames::waiting_script(Index stack) const {
    Index found = find_near_leaf(stack, [&](Index at) {
        return profile_.frames[profile_.stacks[at].frame].category == Category::kScript;
    });
    return found != kNone ? name_of(found) : "";
}

bool WaitNames::waits_to_write(Index stack) const {
    return find_near_leaf(stack, [&](Index at) {
               return name_of(at).find("wrlock") != std::string_view::npos;
           }) != kNone;
}

bool WaitNames::waits_for_condition(Index stack) const {
    if (std::string_view script = waiting_script(stack); !script.empty())
        return has_any(script, kScriptConditions);
    Index found = find_near_leaf(stack, [&](Index at) {
        return has_any(name_of(at), kNativeConditions) || has_any(name_of(at), kMutexWaits);
    });
    return found != kNone && !has_any(name_of(found), kMutexWaits);
}

bool WaitNames::waits_for_work(const WaitDetail& wait, Index stack) {
    using enum WaitKind;
    if (wait.global_lock == journal::GlobalLock::kAwaited) return false;
    if (wait.kind != kLock)
        return wait.kind == kSleep || wait.kind == kJoin || wait.kind == kChild ||
               wait.kind == kAccept || wait.kind == kPoll || wait.kind == kInput;
    auto [entry, is_new] = conditions_.try_emplace(stack);
    if (is_new) entry->second = waits_for_condition(stack);
    return entry->second;
}

}  // namespace sonde::profile
