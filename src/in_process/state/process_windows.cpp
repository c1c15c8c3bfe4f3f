#include <algorithm>
#include <cerrno>

#include "in_process/state/process.hpp"
#include "os/clock.hpp"
#include "os/cpu_clock_windows.hpp"
#include "os/process/tasks.hpp"
#include "os/process/win32.hpp"

namespace sonde::in_process {
namespace {

using namespace windows;

/// The worker must wake between the system's ticks, which only a timer can do.
struct Alarm {
    Handle event = own(::CreateEventW(nullptr, FALSE, FALSE, nullptr));
    Timer timer;
};
constinit std::atomic<const Alarm*> alarm = nullptr;

Handle open_thread(uint32_t tid) noexcept {
    return own(::OpenThread(THREAD_QUERY_LIMITED_INFORMATION | SYNCHRONIZE, FALSE, tid));
}

}  // namespace

bool is_real_time() noexcept { return false; }
uint32_t own_pid() noexcept { return own_process_id(); }
uint32_t own_tid() noexcept { return ::GetCurrentThreadId(); }

uint32_t main_tid() {
    return ::GetThreadId(
        native(os::next_thread(::GetCurrentProcess(), nullptr, THREAD_QUERY_LIMITED_INFORMATION)));
}

Nanoseconds thread_cpu_time(uint32_t tid) noexcept {
    Handle thread = open_thread(tid);
    return thread ? cpu_time_of_thread(native(thread)) : 0;
}

Nanoseconds process_cpu_time() noexcept { return cpu_time_of_process(::GetCurrentProcess()); }

size_t cpu_count() noexcept { return ::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS); }

void* map_zeros(size_t size) noexcept {
    return ::VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void unmap(void* start, size_t /*size*/) noexcept { ::VirtualFree(start, 0, MEM_RELEASE); }

void clear_pages(void* start, size_t size) noexcept {
    // Do not decommit the pages, since other threads may read them meanwhile.
    std::fill_n(static_cast<char*>(start), size, 0);
}

// Reading a thread's name allocates, so that is left to the worker.
ThreadName ThreadName::current() noexcept { return {}; }

HostStateGuard::HostStateGuard() noexcept : state_(::GetLastError()) { error_ = errno; }

HostStateGuard::~HostStateGuard() {
    errno = error_;
    ::SetLastError(static_cast<DWORD>(state_));
}

void Mutex::lock() noexcept { ::AcquireSRWLockExclusive(reinterpret_cast<SRWLOCK*>(&state_)); }
void Mutex::unlock() noexcept { ::ReleaseSRWLockExclusive(reinterpret_cast<SRWLOCK*>(&state_)); }
bool Mutex::try_lock() noexcept {
    return ::TryAcquireSRWLockExclusive(reinterpret_cast<SRWLOCK*>(&state_)) != 0;
}

void Bell::wake_all() noexcept {
    if (this != &doorbell) return ::WakeByAddressAll(&value_);
    if (const Alarm* made = alarm) ::SetEvent(native(made->event));
}

void Bell::wait(uint32_t seen, Nanoseconds deadline) const noexcept {
    if (this == &doorbell && alarm == nullptr) alarm = new (std::nothrow) Alarm;
    Nanoseconds timeout = std::min(deadline - monotonic_now(), 1000 * kSecond);
    if (this != &doorbell || alarm == nullptr) {
        ::WaitOnAddress(const_cast<std::atomic<uint32_t>*>(&value_), &seen, sizeof seen,
                        milliseconds(timeout));
    } else if (value_ == seen) {
        alarm.load()->timer.wait(native(alarm.load()->event), timeout);
    }
}

std::vector<uint32_t> host_threads() {
    std::vector<uint32_t> tids = os::threads_of(own_pid());
    std::erase_if(tids, is_library_thread);
    return tids;
}

}  // namespace sonde::in_process
