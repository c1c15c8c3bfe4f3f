// What a profiler can change in a program. Each case counts the calls that did not end as they do
// in a program that is left alone, and prints that count. Usage: transparent SCALE [CASE]...
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "../cases.h"

enum { kLarge = 1 << 20 };
static char bytes[kLarge];
static double scale;

// Work in user mode, for samples to fall due just before a call.
KEEP void compute(int microseconds) {
    for (double end = wall_now() + microseconds * drand48() * 2e-6; wall_now() < end;) {
        for (int i = 0; i < 200; i++) __asm__ volatile("");
    }
}

// A child that empties `from` until its other end, `other`, is closed.
static pid_t drain(int from, int other) {
    pid_t child = fork();
    if (child != 0) return close(from), child;
    close(other);
    while (read(from, bytes, 1 << 16) > 0) {
    }
    _exit(0);
}

KEEP int writes(void) {
    int pipe_ends[2], sockets[2], wrong = 0;
    CHECK(pipe(pipe_ends) == 0);
    pid_t first = drain(pipe_ends[0], pipe_ends[1]);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    pid_t second = drain(sockets[0], sockets[1]);
    struct iovec halves[] = {{bytes, kLarge / 2}, {bytes + kLarge / 2, kLarge / 2}};
    for (int i = 0; i < 40 * scale; i++) {
        compute(400);
        wrong += write(pipe_ends[1], bytes, kLarge) != kLarge;
        compute(400);
        wrong += writev(pipe_ends[1], halves, 2) != kLarge;
        compute(400);
        wrong += send(sockets[1], bytes, kLarge, 0) != kLarge;
    }
    close(pipe_ends[1]), close(sockets[1]);
    expect_success(second), expect_success(first);
    return wrong;
}

KEEP int receives(void) {
    int sockets[2], wrong = 0;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    pid_t child = fork();
    close(sockets[child == 0 ? 0 : 1]);
    while (child == 0) {
        if (send(sockets[1], bytes, 1 << 16, MSG_NOSIGNAL) <= 0) _exit(0);
    }
    for (int i = 0; i < 60 * scale; i++) {
        compute(400);
        wrong += recv(sockets[0], bytes, kLarge, MSG_WAITALL) != kLarge;
    }
    close(sockets[0]);
    expect_success(child);
    return wrong;
}

// These never wait, and still give up when a signal is pending.
KEEP int copies(void) {
    int from = memfd_create("from", 0), to = memfd_create("to", 0), wrong = 0;
    int zero = open("/dev/zero", O_RDONLY);
    CHECK(write(from, bytes, kLarge) == kLarge);
    for (int i = 0; i < 30 * scale; i++) {
        off_t at = 0, other_at = 0;
        compute(1000);
        wrong += ftruncate(to, 0) != 0 || fallocate(to, 0, 0, kLarge) != 0;
        wrong += lseek(to, 0, SEEK_SET) != 0 || sendfile(to, from, &at, kLarge) != kLarge;
        wrong += copy_file_range(from, &other_at, to, NULL, kLarge, 0) != kLarge;
        wrong += read(zero, bytes, kLarge) != kLarge;
        wrong += getrandom(bytes, kLarge / 8, 0) != kLarge / 8;
    }
    close(from), close(to), close(zero);
    return wrong;
}

// The kernel restarts none of these.
KEEP int timed_waits(void) {
    int poller = epoll_create1(0), sockets[2], wrong = 0;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    struct timeval brief = {0, 100};
    CHECK(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof brief) == 0);
    sigset_t none;
    sigemptyset(&none);
    struct epoll_event event;
    for (int i = 0; i < 200 * scale; i++) {
        compute(200);
        wrong += sigtimedwait(&none, NULL, &(struct timespec){0, 20000}) >= 0 || errno != EAGAIN;
        if (i % 8 == 0) wrong += epoll_wait(poller, &event, 1, 1) != 0;
        if (i % 64 == 0) wrong += recv(sockets[0], bytes, 1, 0) >= 0 || errno != EAGAIN;
    }
    close(poller), close(sockets[0]), close(sockets[1]);
    return wrong;
}

// A server that takes its signals only where it waits, or through a descriptor.
KEEP int blocked_signals(void) {
    sigset_t all, none, before;
    sigfillset(&all), sigemptyset(&none);
    CHECK(sigprocmask(SIG_SETMASK, &all, &before) == 0);
    int poller = epoll_create1(0), signals = signalfd(-1, &all, SFD_NONBLOCK), wrong = 0;
    struct timespec instant = {0, 1000};
    struct epoll_event event;
    struct signalfd_siginfo info;
    for (int i = 0; i < 80 * scale; i++) {
        compute(1000);
        if (i % 4 == 0) wrong += ppoll(NULL, 0, &instant, &none) != 0;
        if (i % 4 == 1) wrong += epoll_pwait(poller, &event, 1, 1, &none) != 0;
        if (i % 4 == 2) wrong += read(signals, &info, sizeof info) > 0;
        if (i % 4 == 3) wrong += sigtimedwait(&all, NULL, &instant) >= 0 || errno != EAGAIN;
    }
    raise(SIGURG);
    wrong += read(signals, &info, sizeof info) <= 0 || info.ssi_signo != SIGURG;
    close(poller), close(signals);
    CHECK(sigprocmask(SIG_SETMASK, &before, NULL) == 0);
    return wrong;
}

// Its signal is ignored, so it wakes nobody.
KEEP int child_exits(void) {
    int ends[2], wrong = 0;
    CHECK(pipe(ends) == 0);
    pid_t reader = drain(ends[0], ends[1]);
    for (int i = 0; i < 25 * scale; i++) {
        compute(1500);
        pid_t child = fork();
        if (child == 0) usleep(100), _exit(0);
        for (int k = 0; k < 3; k++) wrong += write(ends[1], bytes, kLarge) != kLarge;
        expect_success(child);
    }
    close(ends[1]);
    expect_success(reader);
    return wrong;
}

// The reader answers data with signals that the writer ignores.
KEEP int ignored_signals(void) {
    int ends[2], wrong = 0;
    CHECK(pipe(ends) == 0);
    pid_t reader = fork();
    close(ends[reader == 0]);
    for (int i = 0; reader == 0; i++) {
        if (read(ends[0], bytes, 1 << 16) <= 0) _exit(0);
        if (i % 53 == 0) kill(getppid(), i % 2 ? SIGWINCH : SIGCONT);
    }
    for (int i = 0; i < 150 * scale; i++) {
        compute(1000);
        wrong += write(ends[1], bytes, kLarge) != kLarge;
    }
    close(ends[1]);
    expect_success(reader);
    return wrong;
}

// A wait of io_uring runs what is deferred to the return to user mode.
KEEP int ring_waits(void) {
    struct io_uring_params parameters = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 4, &parameters), wrong = 0;
    if (ring < 0) return 0;
    CHECK(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, 0) != MAP_FAILED);
    struct __kernel_timespec brief = {0, 1000};
    struct io_uring_getevents_arg limit = {.ts = (unsigned long)&brief};
    for (int i = 0; i < 1500 * scale; i++) {
        compute(20);
        long result = syscall(SYS_io_uring_enter, ring, 0, 1,
                              IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &limit, sizeof limit);
        wrong += result >= 0 || errno != ETIME;
    }
    close(ring);
    return wrong;
}

static int count_entries(const char* path) {
    DIR* folder = opendir(path);
    int count = 0;
    for (struct dirent* entry; (entry = readdir(folder)) != NULL;) count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

// It has one thread, no descriptor but those that it was given, and no handler.
KEEP int own_state(void) {
    compute(20000);
    int wrong = count_entries("/proc/self/task") != 1;
    wrong += count_entries("/proc/self/fd") != 4;
    for (int signal = 1; signal <= SIGRTMAX; signal++) {
        struct sigaction action = {0};
        sigaction(signal, NULL, &action);
        wrong += action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
    }
    stack_t stack;
    return wrong + (sigaltstack(NULL, &stack) != 0 || stack.ss_flags != SS_DISABLE);
}

#define ALLOW(call)                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

// A helper that confines itself, and is killed for any call that it does not make alone.
KEEP int sandbox(void) {
    pid_t child = fork();
    if (child == 0) {
        struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(exit_group),
                                      ALLOW(brk), ALLOW(clock_gettime),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
        struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
        free(*(void* volatile*)&(void*){malloc(100)});
        compute(5000);
        CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
        for (int i = 0; i < 60 * scale; i++)
            compute(1000), free(*(void* volatile*)&(void*){malloc(100000)});
        _exit(0);
    }
    int status;
    return waitpid(child, &status, 0) != child || status != 0;
}

// An orphan goes to whoever adopts orphans here, which is not the program's parent.
KEEP int orphan(void) {
    int ends[2];
    pid_t adopter = 0;
    CHECK(pipe(ends) == 0);
    if (fork() == 0) {
        pid_t parent = getpid();
        if (fork() != 0) _exit(0);
        while ((adopter = getppid()) == parent) usleep(200);
        _exit(write(ends[1], &adopter, sizeof adopter) < 0);
    }
    CHECK(wait(NULL) > 0 && read(ends[0], &adopter, sizeof adopter) == sizeof adopter);
    close(ends[0]), close(ends[1]);
    return adopter == getppid() && adopter != 1;
}

static volatile sig_atomic_t received, out_of_order;
static void count(int signal, siginfo_t* info, void* context) {
    (void)signal, (void)context;
    out_of_order += info->si_value.sival_int != received++;
}

// Real-time signals queue, so each must come once, in order, with its value.
KEEP int queued_signals(void) {
    int total = (int)(1000 * scale);
    struct sigaction action = {.sa_sigaction = count, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGRTMIN, &action, NULL);
    pid_t child = fork();
    for (int i = 0; child == 0; i++) {
        if (i == total) _exit(0);
        while (sigqueue(getppid(), SIGRTMIN, (union sigval){.sival_int = i}) != 0) usleep(100);
        compute(40);
    }
    while (received < total) compute(100);
    expect_success(child);
    return out_of_order + (received != total);
}

int main(int argc, char** argv) {
#define ROW(name) {#name, name}
    const struct {
        const char* name;
        int (*run)(void);
    } cases[] = {ROW(own_state),       ROW(writes),      ROW(receives),       ROW(copies),
                 ROW(timed_waits),     ROW(child_exits), ROW(sandbox),        ROW(orphan),
                 ROW(blocked_signals), ROW(ring_waits),  ROW(queued_signals), ROW(ignored_signals)};
    scale = atof(argv[1]);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        int is_chosen = argc == 2;
        for (int k = 2; k < argc; k++) is_chosen |= strcmp(argv[k], cases[i].name) == 0;
        if (!is_chosen) continue;
        printf("%s %d\n", cases[i].name, cases[i].run());
        fflush(stdout);
    }
    return 0;
}
