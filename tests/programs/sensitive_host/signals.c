// Hosts that would notice a signal that is not theirs.
#include "host.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <ucontext.h>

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

KEEP void receives_by_descriptor(void) {
    sigset_t all, pending;
    sigfillset(&all);
    block_all_signals();
    int descriptor = signalfd(-1, &all, SFD_NONBLOCK);
    struct signalfd_siginfo info;
    for (int i = 0; i < 20; i++) {
        spin_through_ticks(0.004);
        CHECK(sigpending(&pending) == 0 && sigisemptyset(&pending));
        int signal = i % 2 ? SIGURG : SIGWINCH, taken = 0;
        CHECK(kill(getpid(), signal) == 0 && read(descriptor, &info, sizeof info) > 0);
        CHECK(info.ssi_signo == (unsigned)signal && read(descriptor, &info, sizeof info) < 0);
        CHECK(raise(signal) == 0 && sigwait(&all, &taken) == 0 && taken == signal);
    }
    spin_until_sampled();
}

KEEP void unblocks_while_waiting(void) {
    sigset_t none;
    sigemptyset(&none);
    block_all_signals();
    struct timespec moment = {0, 1000};
    struct epoll_event event;
    int epoll = epoll_create1(0);
    for (int i = 0; i < 100; i++) {
        spin(0.001);
        CHECK(ppoll(NULL, 0, &moment, &none) == 0);
        CHECK(pselect(0, NULL, NULL, NULL, &moment, &none) == 0);
        CHECK(epoll_pwait(epoll, &event, 1, i % 10 == 0, &none) == 0);
    }
    spin_until_sampled();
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
    spin_until_sampled();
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
        spin(0.004);
        if (sigsetjmp(way_out, 1) != 0) continue;
        raise(i % 2 ? SIGURG : SIGWINCH);
        CHECK(!"the handler ran");
    }
    spin_until_sampled();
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
    spin_until_sampled();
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
    for (double end = wall_now() + 0.4; wall_now() < end;) {
        reads_begun++;
        CHECK(read(ends[0], ends, 1) == -1 && errno == EINTR);
    }
    spin_until_sampled();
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
    do spin_until_sampled();
    while (pthread_tryjoin_np(thread, NULL) != 0);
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
    spin_until_sampled();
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

int run_signal_case(int argc, char** argv) {
    CASE(receives_by_descriptor);
    CASE(unblocks_while_waiting);
    CASE(ignores_signals);
    CASE(jumps_out_of_handlers);
    CASE(ends_waits_that_unblock);
    CASE(ends_reads);
    CASE(changes_ids);
    CASE(forks_in_handler);
    CASE(runs_on_a_tiny_stack);
    return 2;
}
