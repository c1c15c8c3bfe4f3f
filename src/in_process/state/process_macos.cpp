#include <libproc.h>
#include <os/lock.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "in_process/state/process.hpp"
#include "os/clock.hpp"
#include "os/process/tasks.hpp"

// Declared in XNU's <sys/ulock.h>. libc++ waits on atomics with them too.
extern "C" int __ulock_wait(uint32_t operation, void* word, uint64_t value, uint32_t microseconds);
extern "C" int __ulock_wake(uint32_t operation, void* word, uint64_t value);

namespace sonde::in_process {
namespace {

/// UL_COMPARE_AND_WAIT and ULF_NO_ERRNO.
constexpr uint32_t kCompareAndWait = 0x1000001;
constexpr uint32_t kWakeAll = 0x100;

bool describe_thread(uint32_t tid, proc_threadinfo& info) noexcept {
    return tid != 0 &&
           ::proc_pidinfo(::getpid(), PROC_PIDTHREADID64INFO, tid, &info, sizeof info) > 0;
}

}  // namespace

bool is_real_time() noexcept { return false; }
uint32_t own_pid() noexcept { return own_process_id(); }
uint32_t own_tid() noexcept {
    uint64_t tid = 0;
    ::pthread_threadid_np(nullptr, &tid);
    return static_cast<uint32_t>(tid);
}

uint32_t main_tid() {
    // Thread ids only increase, so the main thread has the lowest.
    std::vector<uint32_t> tids = host_threads();
    return tids.empty() ? own_tid() : tids.front();
}

size_t cpu_count() noexcept { return static_cast<size_t>(::sysconf(_SC_NPROCESSORS_ONLN)); }

bool thread_exists(uint32_t tid) noexcept {
    proc_threadinfo info{};
    return describe_thread(tid, info);
}

Nanoseconds thread_cpu_time(uint32_t tid) noexcept {
    proc_threadinfo info{};
    describe_thread(tid, info);
    return static_cast<Nanoseconds>(info.pth_user_time + info.pth_system_time);
}

Nanoseconds process_cpu_time() noexcept {
    return static_cast<Nanoseconds>(::clock_gettime_nsec_np(CLOCK_PROCESS_CPUTIME_ID));
}

void* map_zeros(size_t size) noexcept {
    void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    return start != MAP_FAILED ? start : nullptr;
}

void unmap(void* start, size_t size) noexcept { ::munmap(start, size); }

void clear_pages(void* start, size_t size) noexcept {
    // No madvise zeroes pages here, so map new ones over them. That works only for whole pages.
    if (size % static_cast<size_t>(::getpagesize()) != 0 ||
        ::mmap(start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_FIXED, -1, 0) ==
            MAP_FAILED)
        std::memset(start, 0, size);
}

ThreadName ThreadName::current() noexcept {
    ThreadName name{};
    ::pthread_getname_np(::pthread_self(), name.text.data(), name.text.size());
    return name;
}

HostStateGuard::HostStateGuard() noexcept : error_(errno) {
    sigset_t all = ~sigset_t{0};
    sigset_t before = 0;
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    state_ = before;
}

HostStateGuard::~HostStateGuard() {
    auto before = static_cast<sigset_t>(state_);
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    errno = error_;
}

void Mutex::lock() noexcept { ::os_unfair_lock_lock(reinterpret_cast<os_unfair_lock_t>(&state_)); }
void Mutex::unlock() noexcept {
    ::os_unfair_lock_unlock(reinterpret_cast<os_unfair_lock_t>(&state_));
}
bool Mutex::try_lock() noexcept {
    return ::os_unfair_lock_trylock(reinterpret_cast<os_unfair_lock_t>(&state_));
}

void Bell::wake_all() noexcept { ::__ulock_wake(kCompareAndWait | kWakeAll, &value_, 0); }

void Bell::wait(uint32_t seen, Nanoseconds deadline) const noexcept {
    Nanoseconds left = deadline - monotonic_now();
    // 0 would mean for ever.
    if (left > 0)
        ::__ulock_wait(kCompareAndWait, const_cast<std::atomic<uint32_t>*>(&value_), seen,
                       static_cast<uint32_t>(std::clamp<Nanoseconds>(left / 1000, 1, UINT32_MAX)));
}

bool can_list_threads() { return true; }

std::vector<uint32_t> host_threads() {
    std::vector<uint32_t> tids = os::threads_of(own_pid());
    std::erase_if(tids, is_library_thread);
    return tids;
}

}  // namespace sonde::in_process
