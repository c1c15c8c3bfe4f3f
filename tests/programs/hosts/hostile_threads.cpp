// What threads do that breaks profilers. Usage: hostile_threads SECONDS CASE...
// Each CASE runs on a thread of its own, again and again, until the process has used SECONDS of CPU
// time. Then it prints its pid, how many samples a library inside it has counted, and the CPU time
// of the first CASE's thread. It needs alpha.so and omega.so from plugin.c.
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

#include <atomic>
#include <csignal>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "../cases.h"
#include "../sampled.h"

// The largest.
constexpr size_t kPage = 65536;

extern "C" {

// Only Sonde's handler blocks even glibc's own signals, and it must not allocate.
[[maybe_unused]] static void forbid_in_handler() {
    unsigned long mask = 0;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &mask, sizeof mask);
    if ((mask >> 31 & 3) == 3) abort();
}
#ifndef WITHOUT_GUARD
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* malloc(size_t size) { return forbid_in_handler(), __libc_malloc(size); }
void* calloc(size_t count, size_t size) { return forbid_in_handler(), __libc_calloc(count, size); }
void* realloc(void* old, size_t size) { return forbid_in_handler(), __libc_realloc(old, size); }
#endif

KEEP void trips_the_guard() {
    unsigned long all = ~0UL;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, nullptr, sizeof all);
    void* volatile block = malloc(1);
    free(block);
}

KEEP void busy(double seconds) { spin(seconds); }
KEEP void await_sample() { spin_until_sampled(); }
KEEP void in_plugin(double seconds) { seconds > 0 ? busy(seconds) : await_sample(); }

static void use_plugin(const char* path, double seconds) {
    void* plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    reinterpret_cast<void (*)(double, void (*)(double))>(dlsym(plugin, "run"))(seconds, in_plugin);
    dlclose(plugin);
}
KEEP void with_alpha(double seconds) { use_plugin("./alpha.so", seconds); }
KEEP void with_omega(double seconds) { use_plugin("./omega.so", seconds); }

KEEP void loads() {
    with_alpha(0.0002);
    with_omega(0.0002);
}

// Each plugin stays until it has been sampled.
KEEP void loads_slowly() {
    with_alpha(0);
    with_omega(0);
}

KEEP void iterates() {
    dl_iterate_phdr(
        [](dl_phdr_info* info, size_t, void*) {
            std::vector<std::string> copies(
                20, std::string(info->dlpi_name) + " is loaded at the moment");
            return copies.empty() ? 1 : 0;
        },
        nullptr);
}

KEEP void traces() {
    void* frames[32];
    CHECK(backtrace(frames, 32) > 2);
}

KEEP void throws() {
    try {
        throw std::string("up");
    } catch (const std::string& text) {
        CHECK(text == "up");
    }
}

KEEP void waits() {
    static const int kEpoll = epoll_create1(0);
    epoll_event event;
    timespec pause{0, 100000};
    for (int i = 0; i < 1000; i++)
        CHECK(poll(nullptr, 0, 0) == 0 && epoll_wait(kEpoll, &event, 1, 0) == 0);
    CHECK(poll(nullptr, 0, 1) == 0);
    busy(0.001);
    CHECK(epoll_wait(kEpoll, &event, 1, 1) == 0);
    CHECK(nanosleep(&pause, nullptr) == 0);
}

KEEP void blocks() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    spin(0.01);
}

KEEP void sleeps() { CHECK(usleep(10000) == 0); }

KEEP void in_fiber() {
    for (int i = 0; i < 1000000; i++) asm volatile("");
}

// 512 bytes, above a page that faults.
KEEP void fibers() {
    auto* memory = static_cast<char*>(
        mmap(nullptr, kPage + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    CHECK(mprotect(memory, kPage, PROT_NONE) == 0);
    ucontext_t here, fiber;
    getcontext(&fiber);
    fiber.uc_stack = {memory + kPage, 0, 512};
    fiber.uc_link = &here;
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&here, &fiber);
    munmap(memory, kPage + 4096);
}

KEEP void on_own_stack(int) { in_fiber(); }

// Just enough for the kernel's frame and the handler.
KEEP void alternates() {
    size_t size = sysconf(_SC_MINSIGSTKSZ) + 512;
    auto* memory = static_cast<char*>(
        mmap(nullptr, kPage + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    CHECK(mprotect(memory, kPage, PROT_NONE) == 0);
    stack_t mine{memory + kPage, 0, size}, before, seen;
    CHECK(sigaltstack(&mine, &before) == 0 && before.ss_flags == SS_DISABLE);
    CHECK(sigaltstack(nullptr, &seen) == 0 && seen.ss_sp == mine.ss_sp && seen.ss_size == size);
    struct sigaction action{};
    action.sa_handler = on_own_stack;
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR1, &action, nullptr);
    raise(SIGUSR1);
    CHECK(sigaltstack(&before, nullptr) == 0);
    munmap(memory, kPage + size);
}

// Its table says that the frame lies wherever the argument points.
void lies(unsigned long frame);
#ifdef __aarch64__
asm(".text\n.type lies, @function\nlies:\n.cfi_startproc\n.cfi_def_cfa x0, 8\n.cfi_offset x30, -8\n"
    "mov x1, 0x40000\n1: subs x1, x1, 1\nb.ne 1b\nret\n.cfi_endproc\n.size lies, .-lies");
#else
asm(".text\n.type lies, @function\nlies:\n.cfi_startproc\n.cfi_def_cfa %rdi, 8\n"
    "mov $300000, %ecx\n1: dec %ecx\njnz 1b\nret\n.cfi_endproc\n.size lies, .-lies");
#endif

KEEP void misleads() {
    auto here = reinterpret_cast<unsigned long>(__builtin_frame_address(0));
    for (unsigned long frame :
         {0UL, 4093UL, here + 3, here + (1 << 23), ~0UL - 12, (1UL << 47) - 4, here | 1UL << 62})
        lies(frame);
}

static std::atomic<int> profiling_signals, host_signals;

KEEP void profiles_itself() {
    signal(SIGPROF, [](int) { profiling_signals++; });
    double start = cpu_now();
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGPROF;
    event._sigev_un._tid = gettid();
    timer_t timer;
    itimerspec every{{0, 10000000}, {0, 10000000}};
    CHECK(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0 &&
          timer_settime(timer, 0, &every, nullptr) == 0);
    int before = profiling_signals;
    // The timer fires only on a tick that finds this thread running, which on a busy machine is
    // rare.
    while (profiling_signals < before + 5 && cpu_now() < start + 5) busy(0.01);
    timer_delete(timer);
    CHECK(profiling_signals >= before + 5 &&
          profiling_signals <= before + 100 * (cpu_now() - start));
}

// Takes both of the signals that the library would use.
KEEP void takes_signals() {
    static const bool kTaken = [] {
        struct sigaction seen;
        CHECK(sigaction(SIGURG, nullptr, &seen) == 0 && seen.sa_handler == SIG_DFL);
        CHECK(signal(SIGURG, [](int) { host_signals++; }) == SIG_DFL);
        struct sigaction interrupting{};
        interrupting.sa_handler = [](int) { host_signals++; };
        return sigaction(SIGWINCH, &interrupting, &seen) == 0 && seen.sa_handler == SIG_DFL;
    }();
    busy(0.02);
    raise(SIGURG);
    raise(SIGWINCH);
    CHECK(kTaken && host_signals.exchange(0) == 2);

    int ends[2];
    CHECK(pipe(ends) == 0);
    std::atomic<bool> is_back = false;
    std::thread interrupter([&, reader = pthread_self()] {
        while (!is_back) usleep(1000), pthread_kill(reader, SIGWINCH);
    });
    CHECK(read(ends[0], ends, 1) == -1 && errno == EINTR);
    is_back = true;
    interrupter.join();
    close(ends[0]), close(ends[1]);
    host_signals = 0;
}

KEEP void awaits_signals() {
    sigset_t all, before;
    sigfillset(&all);
    timespec no_time{};
    int descriptor = signalfd(-1, &all, SFD_NONBLOCK), taken = 0;
    signalfd_siginfo info;
    pthread_sigmask(SIG_BLOCK, &all, &before);
    spin(0.02);
    CHECK(read(descriptor, &info, sizeof info) == -1 && errno == EAGAIN);
    CHECK(sigtimedwait(&all, nullptr, &no_time) == -1 && errno == EAGAIN);
    spin(0.02);
    CHECK(raise(SIGRTMIN) == 0 && sigwait(&all, &taken) == 0 && taken == SIGRTMIN);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    close(descriptor);
    busy(0.04);
}

KEEP void checks_errno() {
    errno = 12345;
    for (int i = 0; i < 1000000; i++) CHECK(*static_cast<volatile int*>(&errno) == 12345);
}

struct Allocates {
    Allocates() { churn(); }
    ~Allocates() { churn(); }
    static void churn() {
        for (int i = 0; i < 2000; i++) free(*new (alloca(8)) void* volatile(malloc(100 + i)));
    }
} before_main;

KEEP void starts_threads() {
    std::thread([] { thread_local Allocates until_exit; }).join();
    Allocates here;
    // Starting a thread takes too little CPU time to be sure of samples.
    thread_local double next_work = 0;
    if (wall_now() < next_work) return;
    busy(0.01);
    next_work = wall_now() + 0.02;
}

KEEP void forks() {
    pid_t child = fork();
    if (child == 0) execl("/bin/true", "true", nullptr), _exit(1);
    expect_success(child);
    busy(0.02);
}
}

int main(int argc, char** argv) {
#define NAMED(name) {#name, name}
    const std::map<std::string, void (*)()> cases{
        NAMED(trips_the_guard), NAMED(loads),         NAMED(loads_slowly),   NAMED(iterates),
        NAMED(traces),          NAMED(throws),        NAMED(waits),          NAMED(blocks),
        NAMED(sleeps),          NAMED(fibers),        NAMED(alternates),     NAMED(misleads),
        NAMED(profiles_itself), NAMED(takes_signals), NAMED(awaits_signals), NAMED(checks_errno),
        NAMED(starts_threads),  NAMED(forks)};
    std::atomic<bool> is_over = false;
    double first_seconds = 0;
    std::vector<std::thread> threads;
    for (int i = 2; i < argc; i++) {
        threads.emplace_back([&, i, name = argv[i]] {
            pthread_setname_np(pthread_self(), name);
            do cases.at(name)();
            while (!is_over);
            if (i == 2) first_seconds = cpu_now();
        });
    }
    long nanoseconds = static_cast<long>(atof(argv[1]) * 1e9);
    timespec duration{nanoseconds / 1000000000, nanoseconds % 1000000000};
    while (clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, 0, &duration, &duration) == EINTR) continue;
    sonde_stats stats = library_stats();
    for (uint64_t wanted = stats.samples + 20; stats.rate > 0 && stats.samples < wanted;)
        usleep(20000), stats = library_stats();
    is_over = true;
    for (std::thread& thread : threads) thread.join();
    printf("%d %llu %f\n", getpid(), final_sample_count(), first_seconds);
}
