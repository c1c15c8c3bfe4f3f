// Programs that notice any signal, system call or thread that is not theirs.
// Usage: sensitive_host CASE [ARGUMENT...]. With -DLINKED it starts libsonde itself.
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

#include "cases.h"

#ifdef LINKED
#include <sonde/sonde.h>
#endif

static char** words;
static volatile sig_atomic_t handled;

static void count_signal(int signal) { handled += signal != 0; }

static void handle(int signal, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler};
    CHECK(sigaction(signal, &action, NULL) == 0);
}

static void block_all_signals(void) {
    sigset_t all;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_SETMASK, &all, NULL) == 0);
}

// These make no system call.
KEEP void compute(long rounds) {
    for (long i = 0; i < rounds; i++) __asm__ volatile("");
}
KEEP void confined(void) { compute(400000000); }
KEEP void before(void) { spin(0.2); }

static int has_word(const char* word) {
    for (char** given = words; *given; given++) {
        if (!strcmp(*given, word)) return 1;
    }
    return 0;
}

// ---- Signals

KEEP void receives_by_descriptor(void) {
    sigset_t all, pending;
    sigfillset(&all);
    block_all_signals();
    int descriptor = signalfd(-1, &all, SFD_NONBLOCK);
    struct signalfd_siginfo info;
    for (int i = 0; i < 20; i++) {
        spin(0.01);
        CHECK(sigpending(&pending) == 0 && sigisemptyset(&pending));
        int signal = i % 2 ? SIGURG : SIGWINCH, taken = 0;
        CHECK(kill(getpid(), signal) == 0 && read(descriptor, &info, sizeof info) > 0);
        CHECK(info.ssi_signo == (unsigned)signal && read(descriptor, &info, sizeof info) < 0);
        CHECK(raise(signal) == 0 && sigwait(&all, &taken) == 0 && taken == signal);
    }
}

KEEP void unblocks_while_waiting(void) {
    sigset_t none;
    sigemptyset(&none);
    block_all_signals();
    struct timespec moment = {0, 1000};
    struct epoll_event event;
    int epoll = epoll_create1(0);
    for (int i = 0; i < 200; i++) {
        spin(0.001);
        CHECK(ppoll(NULL, 0, &moment, &none) == 0);
        CHECK(pselect(0, NULL, NULL, NULL, &moment, &none) == 0);
        CHECK(epoll_pwait(epoll, &event, 1, i % 10 == 0, &none) == 0);
    }
}

KEEP void ignores_signals(void) {
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action;
        if (sigaction(signal, NULL, &action) == 0)
            CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
    }
    struct itimerspec often = {{0, 1000000}, {0, 1000000}};
    for (int i = 0; i < 2; i++) {
        timer_t timer;
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL,
                                 .sigev_signo = i ? SIGURG : SIGWINCH};
        CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
        CHECK(timer_settime(timer, 0, &often, NULL) == 0);
    }
    CHECK(usleep(20000) == 0);
    for (int number = 1; number < NSIG; number++) signal(number, SIG_IGN);
    spin(0.2);
    CHECK(usleep(20000) == 0);
}

static sigjmp_buf way_out;

static void jump_out(int signal) {
    sigset_t blocked;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGTERM));
    siglongjmp(way_out, signal);
}

KEEP void jumps_out_of_handlers(void) {
    handle(SIGURG, jump_out);
    handle(SIGWINCH, jump_out);
    for (volatile int i = 0; i < 20; i++) {
        spin(0.01);
        if (sigsetjmp(way_out, 1) != 0) continue;
        raise(i % 2 ? SIGURG : SIGWINCH);
        CHECK(!"the handler ran");
    }
}

// Most of its time goes to calls that a signal ends, so samples fall due in those.
KEEP void ends_waits_that_unblock(void) {
    static struct pollfd many[900];
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (int i = 0; i < 900; i++) many[i] = (struct pollfd){ends[0], POLLIN, 0};
    sigset_t none;
    sigemptyset(&none);
    handle(SIGUSR1, count_signal);
    block_all_signals();
    for (double end = cpu_now() + 0.2; cpu_now() < end; handled = 0) {
        CHECK(kill(getpid(), SIGUSR1) == 0);
        CHECK(ppoll(many, 900, NULL, &none) == -1 && errno == EINTR && handled == 1);
    }
}

static atomic_int reads_begun;

static void* interrupt_each_read(void* unused) {
    block_all_signals();
    int file = open("/proc/self/syscall", O_RDONLY);
    for (int done = 0;; done++) {
        char text[16] = "";
        while (reads_begun == done || pread(file, text, sizeof text - 1, 0) <= 0 ||
               text[0] == 'r' || atoi(text) != SYS_read)
            sched_yield();
        kill(getpid(), SIGUSR1);
    }
    return unused;
}

// It hangs if a read starts again.
KEEP void ends_reads(void) {
    int ends[2];
    pthread_t thread;
    handle(SIGUSR1, count_signal);
    CHECK(pipe(ends) == 0 && pthread_create(&thread, NULL, interrupt_each_read, NULL) == 0);
    for (double end = wall_now() + 1; wall_now() < end;) {
        reads_begun++;
        CHECK(read(ends[0], ends, 1) == -1 && errno == EINTR);
    }
    spin(0.1);
}

static void* change_ids(void* unused) {
    for (int i = 0; i < 200; i++) {
        CHECK(setgid(getgid()) == 0);
        spin(0.0005);
    }
    return unused;
}

KEEP void changes_ids(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, change_ids, NULL) == 0);
    spin(0.2);
    pthread_join(thread, NULL);
}

static void fork_now(int signal) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    expect_success(child);
    count_signal(signal);
    ualarm(300, 0);
}

KEEP void forks_in_handler(void) {
    handle(SIGALRM, fork_now);
    ualarm(300, 0);
    while (handled < 50) {
        void* volatile block = malloc(100000);
        free(block);
    }
    signal(SIGALRM, SIG_IGN);
    spin(0.1);
}

// ---- io_uring

// With the word "inline", as liburing does it: without libc.
static long ring_call(long number, long a, long b, long c, long d, long e, long f) {
#ifdef __x86_64__
    if (has_word("inline")) {
        register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
        __asm__ volatile("syscall"
                         : "+a"(number)
                         : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                         : "rcx", "r11", "memory");
        return number;
    }
#endif
    long result = syscall(number, a, b, c, d, e, f);
    return result < 0 ? -errno : result;
}

// Prints its CPU time.
KEEP void waits_in_io_uring(void) {
    struct io_uring_params parameters = {0};
    long ring = ring_call(SYS_io_uring_setup, 4, (long)&parameters, 0, 0, 0, 0);
    if (ring < 0 || !(parameters.features & IORING_FEAT_EXT_ARG)) return;
    struct __kernel_timespec moment = {0, 1};
    struct io_uring_getevents_arg wait = {.ts = (unsigned long)&moment};
    prctl(PR_SET_TIMERSLACK, 1);
    while (cpu_now() < 0.4) {
        CHECK(ring_call(SYS_io_uring_enter, ring, 0, 1,
                        IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, (long)&wait,
                        sizeof wait) == -ETIME);
    }
    printf("%g\n", cpu_now());
}

// ---- seccomp

#define NAMED(name) {#name, SYS_##name}
static const struct {
    const char* name;
    int number;
} kCalls[] = {NAMED(write),       NAMED(exit_group), NAMED(brk),           NAMED(mmap),
              NAMED(munmap),      NAMED(getrandom),  NAMED(rt_sigreturn),  NAMED(futex),
              NAMED(getpid),      NAMED(gettid),     NAMED(clock_gettime), NAMED(timer_create),
              NAMED(close_range), NAMED(unshare),    NAMED(prctl),         NAMED(clone),
              NAMED(clone3),      NAMED(getppid),    NAMED(getrusage),     NAMED(capget)};

// Gives the calls that are named among the words one action, and all others another.
static void install_filter(unsigned for_named, unsigned for_others) {
    struct sock_filter filter[64] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short size = 1;
    for (size_t i = 0; i < sizeof kCalls / sizeof *kCalls; i++) {
        if (!has_word(kCalls[i].name)) continue;
        filter[size++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, kCalls[i].number, 0, 1);
        filter[size++] = (struct sock_filter)BPF_STMT(BPF_RET, for_named);
    }
    filter[size++] = (struct sock_filter)BPF_STMT(BPF_RET, for_others);
    struct sock_fprog program = {size, filter};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, 8L) == -1 && errno == EFAULT);
    CHECK((has_word("all_threads")
               ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program)
               : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) == 0);
}

static void allocate(void) {
    for (int i = 0; i < 100; i++) {
        void* volatile block = malloc(100000);
        free(block);
    }
}

KEEP void allows_only(void) {
    allocate();
    before();
    install_filter(SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    allocate();
    confined();
    exit(0);
}

KEEP void allows_only_in_child(void) {
    pid_t child = fork();
    if (child == 0) allows_only();
    expect_success(child);
}

KEEP void enters_strict_mode(void) {
    before();
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    confined();
    syscall(SYS_exit, 7);
}

KEEP void breaks_its_filter(void) {
    before();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    install_filter(SECCOMP_RET_KILL_THREAD, SECCOMP_RET_ALLOW);
    getppid();
}

static void run_the_rest(void) {
    char** command = words;
    while (strcmp(*command++, "--")) continue;
    execvp(*command, command);
    CHECK(0);
}

// For these two, a command follows the word "--".
KEEP void kills_for(void) {
    install_filter(SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    run_the_rest();
}
KEEP void refuses(void) {
    install_filter(SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
    run_the_rest();
}

// ---- Rights, stacks and ends

static int threads_with_capabilities(void) {
    int count = 0;
    DIR* folder = opendir("/proc/self/task");
    for (struct dirent* entry; (entry = readdir(folder));) {
        struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, atoi(entry->d_name)};
        struct __user_cap_data_struct sets[2] = {{0}};
        syscall(SYS_capget, &header, sets);
        count += sets[0].permitted != 0 || sets[1].permitted != 0;
    }
    closedir(folder);
    return count;
}

// It hangs if a thread keeps some.
KEEP void drops_capabilities(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {{0}};
    before();
    CHECK(syscall(SYS_capset, &header, none) == 0);
    while (threads_with_capabilities() > 0) usleep(10000);
    CHECK(setuid(65534) == -1 && errno == EPERM);
}

KEEP void runs_on_a_tiny_stack(void) {
    enum { kGuard = 65536 };
    char* memory =
        mmap(NULL, 2 * kGuard, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory, kGuard, PROT_NONE) == 0);
    ucontext_t here, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){memory + kGuard, 0, 512};
    fiber.uc_link = &here;
    makecontext(&fiber, confined, 0);
    swapcontext(&here, &fiber);
}

static int file_holds(const char* path, const char* text) {
    static char content[1 << 20];
    int file = open(path, O_RDONLY);
    ssize_t size = read(file, content, sizeof content);
    close(file);
    return size > 0 && memmem(content, (size_t)size, text, strlen(text));
}

KEEP void serves_requests(void) { spin(0.02); }

// The word after the case is its journal. It hangs if that never gets names.
KEEP void is_terminated(void) {
    while (!file_holds(words[0], "serves_requests")) serves_requests();
    raise(SIGTERM);
}

#ifdef LINKED
// Asking for the statistics waits until the library has taken the marker.
KEEP void outgrows_its_journal(void) {
    sonde_stats stats;
    for (int i = 0; i < 1000; i++) {
        CHECK(
            sonde_mark("step",
                       "a text that is long enough for a thousand of them to take more than 64 KiB",
                       0) == SONDE_OK);
        CHECK(sonde_get_stats(&stats, sizeof stats) == SONDE_OK);
    }
}

// Prints the CPU time that its samples stand for.
KEEP void outgrows_its_memory(void) {
    sonde_options options = sonde_default_options();
    options.engine = SONDE_ENGINE_PERF;
    options.rate = 10000;
    options.max_bytes = 65536;
    CHECK(sonde_start(&options) == SONDE_OK);
    sonde_stats stats = {0};
    while (sonde_get_stats(&stats, sizeof stats) == SONDE_OK && stats.samples < 10000)
        compute(1000000);
    CHECK(sonde_pause() == SONDE_OK && sonde_get_stats(&stats, sizeof stats) == SONDE_OK);
    CHECK(sonde_write_file("profile.json.gz", 0) == SONDE_OK);
    printf("%llu\n", (unsigned long long)stats.sampled_ns);
}
#endif

// It takes every descriptor, whoever has it, and must find all of them as it has left them.
KEEP void reuses_descriptors(void) {
    before();
    int file = memfd_create("mine", 0);
    for (int i = 3; i < 1000; i++) CHECK(i == file || dup2(file, i) == i);
    confined();
    CHECK(execl("/", "x", NULL) == -1 && lseek(file, 0, SEEK_END) == 0);
    for (int i = 3; i < 1000; i++) CHECK(fcntl(i, F_GETFD) == 0);
}

KEEP void changes_its_user(void) {
    struct stat owner;
    CHECK(setuid(65534) == 0);
    before();
    DIR* folder = opendir("/proc/self/task");
    for (struct dirent* entry; (entry = readdir(folder));) {
        char path[300];
        snprintf(path, sizeof path, "/proc/self/task/%s", entry->d_name);
        if (*entry->d_name != '.') CHECK(stat(path, &owner) == 0 && owner.st_uid == 65534);
    }
}

static int count_threads(DIR* folder) {
    int count = 0;
    for (struct dirent* entry; (entry = readdir(folder));) count += *entry->d_name != '.';
    return count;
}

// No thread can open a file afterwards, so the library's must have gone. It prints nothing where
// Landlock is absent.
KEEP void restricts_its_files(void) {
    DIR* threads = opendir("/proc/self/task");
    unsigned long long denied = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_MAKE_REG;
    long rules = syscall(SYS_landlock_create_ruleset, &denied, sizeof denied, 0);
    if (rules < 0) return;
    before();
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_landlock_restrict_self, rules, 0) == 0);
    // It hangs if one stays.
    while (rewinddir(threads), count_threads(threads) > 1) usleep(1000);
    puts("restricted");
}

// ---- Limits

static void* sleep_for_good(void* unused) {
    for (;;) pause();
    return unused;
}

// Under a limit of three tasks, these two take all the room that they would have alone.
KEEP void starts_two_threads(void) {
    pthread_t thread;
    before();
    for (int i = 0; i < 2; i++) CHECK(pthread_create(&thread, NULL, sleep_for_good, NULL) == 0);
}

KEEP void forks_twice(void) {
    before();
    pid_t first = fork();
    if (first == 0) _exit(0);
    pid_t second = fork();
    if (second == 0) _exit(0);
    expect_success(first);
    expect_success(second);
}

// msync refuses to invalidate memory that is locked.
static int is_locked(void* address) {
    void* page = (char*)address - (size_t)address % (size_t)getpagesize();
    return msync(page, 1, MS_INVALIDATE) == -1 && errno == EBUSY;
}

KEEP void locks_all_memory(void) {
    void* early = malloc(100);
    before();
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    void* late = malloc(1 << 20);
    CHECK(late && is_locked(late) && is_locked(early) && is_locked(&early) && is_locked(&words));
    confined();
}

KEEP void computes(void) { before(); }

int main(int argc, char** argv) {
    words = argv + 2;
#ifdef LINKED
    CASE(outgrows_its_memory);
    sonde_options options = sonde_default_options();
    options.engine = SONDE_ENGINE_SIGNAL;
    options.rate = 1000;
    options.output = "profile.json.gz";
    if (has_word("in_64K")) options.max_bytes = 65536;
    CHECK(sonde_start(&options) == SONDE_OK);
    CASE(outgrows_its_journal);
#endif
    CASE(receives_by_descriptor);
    CASE(unblocks_while_waiting);
    CASE(ignores_signals);
    CASE(jumps_out_of_handlers);
    CASE(ends_waits_that_unblock);
    CASE(ends_reads);
    CASE(changes_ids);
    CASE(forks_in_handler);
    CASE(waits_in_io_uring);
    CASE(allows_only);
    CASE(allows_only_in_child);
    CASE(enters_strict_mode);
    CASE(breaks_its_filter);
    CASE(kills_for);
    CASE(refuses);
    CASE(drops_capabilities);
    CASE(runs_on_a_tiny_stack);
    CASE(is_terminated);
    CASE(reuses_descriptors);
    CASE(changes_its_user);
    CASE(restricts_its_files);
    CASE(starts_two_threads);
    CASE(forks_twice);
    CASE(locks_all_memory);
    CASE(computes);
    return 2;
}
