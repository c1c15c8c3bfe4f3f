#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <ctime>

#include "base/clock.hpp"
#include "base/file.hpp"
#include "engines/local/process.hpp"
#include "trace/poisson.hpp"

namespace sonde::engines::local {
namespace {

Nanoseconds read_clock(clockid_t clock) noexcept {
    timespec time{};
    std::ignore = ::clock_gettime(clock, &time);
    return time.tv_sec * kSecond + time.tv_nsec;
}

void wake_all(const void* word) noexcept {
    ::syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

}  // namespace

constinit Bell doorbell;
constinit std::array<std::atomic<uint32_t>, 3> library_threads{};

uint32_t own_pid() noexcept { return static_cast<uint32_t>(::getpid()); }
uint32_t own_tid() noexcept { return static_cast<uint32_t>(::syscall(SYS_gettid)); }
bool thread_exists(uint32_t tid) noexcept { return ::syscall(SYS_tgkill, ::getpid(), tid, 0) == 0; }

int thread_cpu_clock(uint32_t tid) noexcept {
    constexpr uint32_t kSchedulerTimeOfOneThread = 6;
    return static_cast<int>(~tid << 3 | kSchedulerTimeOfOneThread);
}

Nanoseconds thread_cpu_time(uint32_t tid) noexcept {
    return tid == 0 ? 0 : read_clock(thread_cpu_clock(tid));
}
Nanoseconds process_cpu_time() noexcept { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

void* map_zeros(size_t size) noexcept {
    // Not libc's function, which may be interposed. MAP_STACK also keeps huge pages away, which
    // would make the untouched parts resident.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    auto* start = reinterpret_cast<void*>(
        ::syscall(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0L));
    if (start == MAP_FAILED) return nullptr;
    if (size >= kMiB / 2) ::madvise(start, size, MADV_NOHUGEPAGE);
    return start;
}

void unmap(void* start, size_t size) noexcept { ::syscall(SYS_munmap, start, size); }

void clear_pages(void* start, size_t size) noexcept {
    // Locked memory cannot be given back.
    if (::madvise(start, size, MADV_DONTNEED) != 0) std::fill_n(static_cast<char*>(start), size, 0);
}

uint64_t random_number() noexcept {
    static constinit std::atomic<uint64_t> calls = 0;
    return trace::Random(static_cast<uint64_t>(monotonic_now()) +
                         calls.fetch_add(0x9e3779b97f4a7c15, std::memory_order_relaxed))
        .next();
}

ThreadName ThreadName::current() noexcept {
    ThreadName name{};
    ::prctl(PR_GET_NAME, name.text.data(), 0, 0, 0);
    return name;
}

uint32_t Bell::ring() noexcept {
    uint32_t value = value_.fetch_add(1) + 1;
    wake_all(&value_);
    return value;
}

void Bell::set(uint32_t value) noexcept {
    value_.store(value);
    wake_all(&value_);
}

void Bell::wait(uint32_t seen, Nanoseconds deadline) const noexcept {
    timespec until{deadline / kSecond, deadline % kSecond};
    ::syscall(SYS_futex, &value_, FUTEX_WAIT_BITSET_PRIVATE, seen,
              deadline == kForever ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
}

bool Requests::await(uint32_t ticket, Nanoseconds deadline) const noexcept {
    doorbell.ring();
    while (true) {
        uint32_t seen = answered_.value();
        if (is_answered(ticket)) return true;
        if (monotonic_now() >= deadline) return false;
        answered_.wait(seen, deadline);
    }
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
        if (std::ranges::none_of(library_threads, [&](const auto& own) { return own == tid; }))
            tids.push_back(tid);
    }
    if (!sees_caller) return {own_pid()};
    std::ranges::sort(tids);
    return tids;
}

}  // namespace sonde::engines::local
