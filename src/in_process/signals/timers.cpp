#include "in_process/signals/timers.hpp"

#include <pthread.h>
#include <sys/syscall.h>

#include <atomic>
#include <bit>
#include <cerrno>

#include "in_process/signals/interrupted_call.hpp"
#include "in_process/signals/signal.hpp"
#include "in_process/signals/signal_stack.hpp"

namespace sonde::in_process {

/// Entries are never freed, so any thread may look at any of them. They start as zeros.
struct Thread {
    std::atomic<bool> is_taken;
    std::atomic<bool> is_adopted;
    std::atomic<bool> is_sampling;
    /// 0 while there should be no timer.
    std::atomic<uint32_t> tid;
    /// One more than the timer's id, or 0. The thread that swaps a timer out of this field deletes
    /// that timer.
    std::atomic<int> timer;
    /// Kept for the next thread that uses this entry.
    stack_t signal_stack;
};

namespace {

struct Plan {
    /// 0 for no timers.
    uint64_t interval : 40;
    uint64_t user_time_only : 1;
    uint64_t is_retired : 1;
    /// Makes every plan differ from the one before.
    uint64_t serial : 22;
};

struct Page {
    std::atomic<Page*> next;
    std::array<Thread, 100> threads;
};

constinit Page first_page{};
constinit std::atomic<uint64_t> planned = 0;
constinit std::atomic<OnSample> sample_function = nullptr;
/// The process whose timers the table holds.
constinit std::atomic<long> owner_pid = 0;
constinit std::atomic<int> timer_error = 0;
SONDE_STATIC_TLS Thread* own_entry = nullptr;
/// Never cleared, so that no signal handler registers a thread that is registering or exiting.
SONDE_STATIC_TLS bool has_begun_to_register = false;

/// One more than the key whose destructor unregisters a thread.
constinit std::atomic<pthread_key_t> exit_key = 0;

Plan current_plan() noexcept { return std::bit_cast<Plan>(planned.load()); }

template <class Visit>
void for_each_thread(Visit visit) noexcept {
    for (Page* page = &first_page; page != nullptr; page = page->next) {
        for (Thread& thread : page->threads) {
            if (thread.is_taken) visit(thread);
        }
    }
}

Thread* claim_entry(uint32_t tid, bool is_adopted) noexcept {
    for (Page* page = &first_page;; page = page->next) {
        for (Thread& thread : page->threads) {
            if (thread.is_taken || thread.is_taken.exchange(true)) continue;
            thread.is_adopted = is_adopted;
            thread.tid = tid;
            return &thread;
        }
        if (page->next != nullptr) continue;
        auto* added = static_cast<Page*>(map_anonymous(sizeof(Page)));
        if (added == nullptr) return nullptr;
        if (Page* none = nullptr; !page->next.compare_exchange_strong(none, added))
            system_call(SYS_munmap, added, sizeof(Page));
    }
}

/// A child of vfork, or of a fork that ran no handlers, sees its parent's table, whose timer ids
/// are not valid in the child.
bool owns_timers() noexcept {
    long pid = system_call(SYS_getpid);
    return pid < 0 || pid == owner_pid;
}

/// Replaces the thread's timer to match the plan. Concurrent calls are safe: each retries until the
/// plan and the tid that it used are still current.
void follow_plan(Thread& thread) noexcept {
    while (true) {
        auto plan = current_plan();
        uint32_t tid = thread.tid;
        int timer = -1;
        if (tid != 0 && plan.interval != 0) {
            timer = create_timer(tid, {.interval = plan.interval,
                                       .user_time_only = plan.user_time_only,
                                       .adopted = thread.is_adopted});
            // EINVAL and ESRCH mean that the thread has just exited.
            if (timer < 0 && timer != -EINVAL && timer != -ESRCH) timer_error = -timer;
        }
        delete_timer(thread.timer.exchange(timer < 0 ? 0 : timer + 1) - 1);
        if (std::bit_cast<uint64_t>(plan) == planned && tid == thread.tid) return;
    }
}

template <class Change>
void change_plan(Change change) noexcept {
    if (owner_pid != 0 && !owns_timers()) return;
    for (uint64_t seen = planned;;) {
        auto plan = std::bit_cast<Plan>(seen);
        change(plan);
        if (plan.is_retired) plan.interval = 0;
        if (std::bit_cast<uint64_t>(plan) == seen) return;
        plan.serial++;
        if (planned.compare_exchange_weak(seen, std::bit_cast<uint64_t>(plan))) break;
    }
    for_each_thread(follow_plan);
}

void unregister_thread(void* entry) noexcept {
    auto& thread = *static_cast<Thread*>(entry);
    if (thread.timer != 0 && !owns_timers()) return;
    thread.tid = 0;
    follow_plan(thread);
    own_entry = nullptr;
    remove_signal_stack();
    thread.is_taken = false;
}

/// Without pthread_once, which a sanitizer may intercept before it is ready.
bool unregister_at_exit(Thread& thread) noexcept {
    if (pthread_key_t key = 0; exit_key == 0) {
        if (::pthread_key_create(&key, unregister_thread) != 0) return false;
        if (pthread_key_t none = 0; !exit_key.compare_exchange_strong(none, key + 1))
            ::pthread_key_delete(key);
    }
    return ::pthread_setspecific(exit_key - 1, &thread) == 0;
}

/// Gives the calling thread its entry, its stack for signals and its timer.
bool add_calling_thread() noexcept {
    has_begun_to_register = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    long tid = system_call(SYS_gettid);
    Thread* thread = tid > 0 ? claim_entry(0, false) : nullptr;
    if (thread == nullptr) return false;
    // Without a stack of ours, a sample could overflow the thread's own.
    if (!install_signal_stack(thread->signal_stack) || !unregister_at_exit(*thread)) {
        unregister_thread(thread);
        return false;
    }
    own_entry = thread;
    thread->tid = static_cast<uint32_t>(tid);
    if (current_plan().interval != 0 && owns_timers() && install_handler()) follow_plan(*thread);
    return true;
}

/// Gives an adopted thread an alternate signal stack, so that only its first sample uses the
/// thread's own stack.
[[gnu::noinline, gnu::cold]] void register_in_handler(ucontext_t& context) noexcept {
    // pthread_setspecific allocates for keys beyond the first 32, which is not signal-safe.
    constexpr pthread_key_t kKeysInDescriptor = 32;
    if (exit_key == 0 || exit_key > kKeysInDescriptor || !add_calling_thread()) return;
    // The return from the handler installs the stack that the context names.
    if (hides_signal_stack()) context.uc_stack = own_entry->signal_stack;
}

}  // namespace

bool start_timers(Nanoseconds interval, OnSample on_sample) noexcept {
    for (long number : {SYS_rt_sigreturn, SYS_timer_create, SYS_timer_delete, SYS_clock_gettime}) {
        if (!may_call(number)) return false;
    }
    if (are_timers_retired() || !install_handler()) return false;
    sample_function = on_sample;
    if (owner_pid == 0) owner_pid = system_call(SYS_getpid);
    bool is_deferred = kernel_defers_timers();
    change_plan([&](Plan& plan) {
        plan.interval = static_cast<uint64_t>(interval) & ((uint64_t{1} << 40) - 1);
        if (!is_deferred) plan.user_time_only = true;
    });
    return true;
}

void stop_timers() noexcept {
    change_plan([](Plan& plan) { plan.interval = 0; });
}

void retire_timers() noexcept {
    change_plan([](Plan& plan) { plan.is_retired = true; });
}

bool are_timers_retired() noexcept { return current_plan().is_retired; }

void avoid_kernel_time() noexcept {
    change_plan([](Plan& plan) { plan.user_time_only = true; });
}

bool samples_kernel_time() noexcept { return !current_plan().user_time_only; }

bool register_thread() noexcept {
    if (own_entry != nullptr) return true;
    if (!add_calling_thread()) return false;
    unblock_sample_signal();
    return true;
}

size_t list_registered(std::span<uint32_t> buffer) noexcept {
    size_t count = 0;
    for_each_thread([&](Thread& thread) {
        if (!thread.is_adopted && count < buffer.size()) buffer[count++] = thread.tid;
    });
    return count;
}

Thread* adopt_thread(uint32_t tid) noexcept {
    Thread* thread = claim_entry(tid, true);
    if (thread != nullptr) follow_plan(*thread);
    return thread;
}

void release_thread(Thread& thread) noexcept {
    thread.tid = 0;
    follow_plan(thread);
    thread.is_taken = false;
}

bool is_any_thread_sampling() noexcept {
    bool is_any = false;
    for_each_thread([&](Thread& thread) { is_any |= thread.is_sampling; });
    return is_any;
}

int take_timer_error() noexcept { return timer_error.exchange(0); }

void reset_after_fork() noexcept {
    Plan plan = current_plan();
    plan.interval = 0;
    planned = std::bit_cast<uint64_t>(plan);
    owner_pid = 0;
    for_each_thread([](Thread& thread) {
        thread.timer = 0;
        thread.tid = 0;
        thread.is_sampling = false;
        thread.is_taken = &thread == own_entry;
    });
    if (long tid = own_entry != nullptr ? system_call(SYS_gettid) : 0; tid > 0)
        own_entry->tid = static_cast<uint32_t>(tid);
}

[[gnu::hot]] void on_expiry(const siginfo_t& info, ucontext_t& context) noexcept {
    TimerKind kind = kind_of(info);
    auto interval = static_cast<Nanoseconds>(kind.interval);
    // A thread can be adopted just before it registers.
    int64_t count = kind.adopted && own_entry != nullptr ? 0 : int64_t{info.si_overrun} + 1;
    // If a signal of the host's arrived with ours, its handler has not run yet. Sample the code
    // that it interrupted.
    const ucontext_t* running = &context;
    while (const ucontext_t* behind = context_behind_handler(*running)) running = behind;
    bool may_end_call = !kind.user_time_only || was_let_in_by_wait(*running);
    auto call = may_end_call ? finished_call(*running) : std::nullopt;
    // A thread that runs between ticks accumulates a few expiries. More than that come from one
    // long system call, or from a time when the signal was blocked, which must not be charged to
    // the code that unblocks it.
    constexpr int64_t kMaxTicks = 25;
    bool is_overdue = count > 2 + kMaxTicks * tick() / interval;
    bool was_blocked = was_let_in_by_wait(*running) ||
                       (call ? count > 1 && !is_delay_from_call(*call) : is_overdue);
    if (count > 0 && current_plan().interval != 0) {
        Thread* thread = own_entry;
        if (thread != nullptr) thread->is_sampling.store(true, std::memory_order_relaxed);
        sample_function.load()(*running, count * interval, was_blocked);
        if (thread != nullptr) thread->is_sampling.store(false, std::memory_order_release);
    }
    if (kind.adopted && !has_begun_to_register) register_in_handler(context);
    if (!may_end_call || running != &context) return;
    if (call && is_io_uring_wait(*call)) avoid_kernel_time();
    restore_outcome(context, call);
}

}  // namespace sonde::in_process
