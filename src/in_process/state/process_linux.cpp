#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <ctime>

#include "in_process/signals/cpu_timer.hpp"
#include "in_process/signals/system_call.hpp"
#include "in_process/state/own_memory.hpp"
#include "in_process/state/process.hpp"
#include "os/clock.hpp"
#include "os/files/file.hpp"

namespace sonde::in_process {
namespace {

// These run on the host's threads too, so they make no call that its sandbox forbids.

Nanoseconds read_clock(clockid_t clock) noexcept {
    timespec time{};
    system_call(SYS_clock_gettime, clock, &time);
    return time.tv_sec * kSecond + time.tv_nsec;
}

/// A raw system call, since libc's function would leave glibc's internal signals unblocked.
void set_mask(uint64_t mask, uint64_t* previous) noexcept {
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, previous, sizeof mask);
}

}  // namespace

uint32_t own_pid() noexcept { return static_cast<uint32_t>(system_call(SYS_getpid)); }
uint32_t own_tid() noexcept { return static_cast<uint32_t>(system_call(SYS_gettid)); }
uint32_t main_tid() { return own_pid(); }
size_t cpu_count() noexcept { return static_cast<size_t>(::sysconf(_SC_NPROCESSORS_ONLN)); }
bool thread_exists(uint32_t tid) noexcept {
    return system_call(SYS_tgkill, own_pid(), tid, 0) == 0;
}

bool is_real_time() noexcept {
    long policy = system_call(SYS_sched_getscheduler, 0) & ~SCHED_RESET_ON_FORK;
    return policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
}

Nanoseconds thread_cpu_time(uint32_t tid) noexcept {
    return tid == 0 ? 0 : read_clock(cpu_clock_of(tid));
}
Nanoseconds process_cpu_time() noexcept { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

void* map_zeros(size_t size) noexcept {
    void* start = map_anonymous(size);
    if (start != nullptr) note_own_mapping(start, size);
    return start;
}

void unmap(void* start, size_t size) noexcept {
    forget_own_mapping(start, size);
    system_call(SYS_munmap, start, size);
}

void clear_pages(void* start, size_t size) noexcept {
    // Locked memory cannot be given back.
    if (system_call(SYS_madvise, start, size, MADV_DONTNEED) != 0)
        std::fill_n(static_cast<char*>(start), size, 0);
}

ThreadName ThreadName::current() noexcept {
    ThreadName name{};
    system_call(SYS_prctl, PR_GET_NAME, name.text.data());
    return name;
}

HostStateGuard::HostStateGuard() noexcept : error_(errno) { set_mask(UINT64_MAX, &state_); }

HostStateGuard::~HostStateGuard() {
    set_mask(state_, nullptr);
    errno = error_;
}

void Mutex::lock() noexcept { ::pthread_mutex_lock(reinterpret_cast<pthread_mutex_t*>(&state_)); }
void Mutex::unlock() noexcept {
    ::pthread_mutex_unlock(reinterpret_cast<pthread_mutex_t*>(&state_));
}
bool Mutex::try_lock() noexcept {
    return ::pthread_mutex_trylock(reinterpret_cast<pthread_mutex_t*>(&state_)) == 0;
}
static_assert(sizeof(pthread_mutex_t) <= sizeof(Mutex));

void Bell::wake_all() noexcept { system_call(SYS_futex, &value_, FUTEX_WAKE_PRIVATE, INT_MAX); }

void Bell::wait(uint32_t seen, Nanoseconds deadline) const noexcept {
    timespec until{deadline / kSecond, deadline % kSecond};
    system_call(SYS_futex, &value_, FUTEX_WAIT_BITSET_PRIVATE, seen,
                deadline == kForever ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
}

bool can_list_threads() {
    std::array<char, 64> link{};
    return ::readlink("/proc/thread-self", link.data(), link.size() - 1) > 0 &&
           link.data() == format("{}/task/{}", own_pid(), own_tid());
}

std::vector<uint32_t> host_threads() {
    auto names = list_folder("/proc/self/task");
    if (!names) return {own_pid()};
    std::vector<uint32_t> tids;
    bool sees_caller = false;
    uint32_t caller = own_tid();
    for (const std::string& name : *names) {
        auto tid = static_cast<uint32_t>(parse_number(name).value_or(0));
        sees_caller |= tid == caller;
        if (!is_library_thread(tid)) tids.push_back(tid);
    }
    if (!sees_caller) return {own_pid()};
    std::ranges::sort(tids);
    return tids;
}

}  // namespace sonde::in_process
