#include "lib/stub/libc.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <climits>
#include <csignal>
#include <ctime>

#include "in_process/signals/cpu_timer.hpp"

namespace sonde::stub {
namespace {

#if defined(__x86_64__)
constexpr const char* kFirstVersion = "GLIBC_2.2.5";
#else
constexpr const char* kFirstVersion = "GLIBC_2.17";
#endif

int (*libc_clock_gettime)(clockid_t, timespec*) = nullptr;
int (*libc_dl_iterate_phdr)(LibraryVisitor, void*) = nullptr;
int (*libc_pthread_getcpuclockid)(pthread_t, clockid_t*) = nullptr;
int (*libc_getpagesize)() = nullptr;

/// Interposers give their symbols no version, so asking for one finds libc's own.
template <class Function>
void find_in_libc(Function*& function, const char* name, const char* version) noexcept {
    function = reinterpret_cast<Function*>(::dlvsym(RTLD_NEXT, name, version));
}

Nanoseconds cpu_clock(clockid_t clock) noexcept {
    timespec time{};
    system_call(SYS_clock_gettime, clock, &time);
    return time.tv_sec * kSecond + time.tv_nsec;
}

uint64_t number_in(std::string_view text) noexcept {
    uint64_t number = 0;
    for (char digit : text) {
        if (digit >= '0' && digit <= '9') number = number * 10 + static_cast<uint64_t>(digit - '0');
    }
    return number;
}

void take_status_line(std::string_view line, OwnStatus& status) noexcept {
    if (line.starts_with("TracerPid:")) status.tracer = number_in(line);
    if (line.starts_with("RssAnon:")) status.private_memory = number_in(line) * kKiB;
    // Before Linux 5.9 there is no Seccomp_filters line.
    if (line.starts_with("Seccomp:")) status.filter_count = number_in(line) != 0 ? 1 : 0;
    if (line.starts_with("Seccomp_filters:")) status.filter_count = number_in(line);
}

}  // namespace

void find_libc() noexcept {
    find_in_libc(libc_clock_gettime, "clock_gettime", "GLIBC_2.17");
    find_in_libc(libc_dl_iterate_phdr, "dl_iterate_phdr", kFirstVersion);
    find_in_libc(libc_pthread_getcpuclockid, "pthread_getcpuclockid", kFirstVersion);
    find_in_libc(libc_getpagesize, "getpagesize", kFirstVersion);
}

Nanoseconds now() noexcept {
    // The precise clock reads the cycle counter or asks the kernel. The coarse one does neither.
    timespec time{};
    libc_clock_gettime(may_call(SYS_clock_gettime) ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE,
                       &time);
    return time.tv_sec * kSecond + time.tv_nsec;
}

Nanoseconds thread_cpu_time() noexcept { return cpu_clock(CLOCK_THREAD_CPUTIME_ID); }
Nanoseconds thread_user_time() noexcept {
    return cpu_clock(in_process::cpu_clock_of(0, in_process::CpuClock::kUserTicks));
}
Nanoseconds process_cpu_time() noexcept { return cpu_clock(CLOCK_PROCESS_CPUTIME_ID); }

uint32_t own_tid() noexcept {
    // glibc caches the tid and encodes it in the id of the thread's CPU clock, so this needs no
    // system call.
    clockid_t clock = 0;
    libc_pthread_getcpuclockid(::pthread_self(), &clock);
    return static_cast<uint32_t>(~(clock >> 3));
}

Name own_name() noexcept {
    Name name{};
    system_call(SYS_prctl, PR_GET_NAME, name.data(), 0, 0, 0);
    return name;
}

uint64_t page_size() noexcept { return static_cast<uint64_t>(libc_getpagesize()); }

void visit_libraries(LibraryVisitor visit, void* argument) noexcept {
    libc_dl_iterate_phdr(visit, argument);
}

void futex_wait(const std::atomic<uint32_t>& word, uint32_t seen, Nanoseconds timeout) noexcept {
    timespec time{timeout / kSecond, timeout % kSecond};
    system_call(SYS_futex, &word, FUTEX_WAIT, seen, &time);
}

void futex_wake(const std::atomic<uint32_t>& word) noexcept {
    system_call(SYS_futex, &word, FUTEX_WAKE, INT_MAX);
}

bool read_status(const char* path, struct stat& status) noexcept {
    return system_call(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0;
}

OpenFile::OpenFile(int folder, const char* path, int flags) noexcept {
    if (may_call(SYS_close))
        descriptor_ = system_call(SYS_openat, folder, path, flags | O_CLOEXEC, 0);
}

OpenFile::~OpenFile() {
    if (descriptor_ >= 0) system_call(SYS_close, descriptor_);
}

size_t OpenFile::read_at(uint64_t offset, void* buffer, size_t size) const noexcept {
    return static_cast<size_t>(
        std::max(system_call(SYS_pread64, descriptor_, buffer, size, offset), 0L));
}

SignalsBlocked::SignalsBlocked() noexcept {
    uint64_t all = UINT64_MAX;
    are_blocked_ = system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &previous_, sizeof all) == 0;
}

SignalsBlocked::~SignalsBlocked() {
    if (are_blocked_)
        system_call(SYS_rt_sigprocmask, SIG_SETMASK, &previous_, nullptr, sizeof previous_);
}

OwnStatus read_own_status() noexcept {
    OwnStatus status;
    OpenFile file(AT_FDCWD, "/proc/thread-self/status", O_RDONLY);
    std::array<char, 512> chunk{};
    std::array<char, 40> line{};
    size_t length = 0;
    for (long size = 0; file && (size = system_call(SYS_read, file.descriptor(), chunk.data(),
                                                    chunk.size())) > 0;) {
        for (char letter : std::span(chunk.data(), static_cast<size_t>(size))) {
            if (letter == '\n') {
                take_status_line({line.data(), std::exchange(length, 0)}, status);
            } else if (length < line.size()) {
                line[length++] = letter;
            }
        }
    }
    return status;
}

Text& Text::add(std::string_view more) noexcept {
    is_whole_ = is_whole_ && more.size() < buffer_.size() - size_;
    if (!is_whole_) return *this;
    for (char letter : more) buffer_[size_++] = letter;
    buffer_[size_] = '\0';
    return *this;
}

Text& Text::add_number(uint64_t number) noexcept {
    std::array<char, 20> digits{};
    size_t first = digits.size();
    do {
        digits[--first] = static_cast<char>('0' + number % 10);
    } while ((number /= 10) != 0);
    return add({&digits[first], digits.size() - first});
}

}  // namespace sonde::stub
