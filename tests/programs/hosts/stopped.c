// What a debugger's stops break. Usage: stopped CASE [SCALE=1], which multiplies its length.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/socket.h>

#include "../cases.h"

static double scale;

KEEP void burst(void) {
    for (double end = wall_now() + 0.0002 * drand48(); wall_now() < end;) {
    }
}

// Each of these fails with EINTR after a stop, although no handler ran.
KEEP void waits(void) {
    int poller = epoll_create1(0), pair[2];
    struct timeval brief = {0, 100};
    struct timespec instant = {0, 20000};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    CHECK(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof brief) == 0);
    sigset_t none;
    sigemptyset(&none);
    struct epoll_event event;
    for (int i = 0; cpu_now() < 0.6 * scale; i++) {
        burst();
        CHECK(sigtimedwait(&none, NULL, &instant) < 0 && errno == EAGAIN);
        if (i % 8 == 0) CHECK(epoll_wait(poller, &event, 1, 1) == 0);
        if (i % 64 == 0) CHECK(recv(pair[0], &event, 1, 0) < 0 && errno == EAGAIN);
    }
}

// The part of `waits` that arm64 can undo wherever a stop falls.
KEEP void polls(void) {
    int poller = epoll_create1(0);
    struct epoll_event event;
    while (cpu_now() < scale) {
        burst();
        CHECK(epoll_wait(poller, &event, 1, 1) == 0);
    }
}

// One long wait, for a stop that finds it there.
KEEP void awaits(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    puts("ready");
    fflush(stdout);
    CHECK(sigtimedwait(&set, NULL, &(struct timespec){100, 0}) == SIGUSR1);
}

KEEP void reads(void) {
    enum { kSize = 8 << 20 };
    char* bytes = malloc(kSize);
    int zero = open("/dev/zero", O_RDONLY);
    while (cpu_now() < 0.5 * scale) {
        memset(bytes + kSize - 4096, 1, 4096);
        CHECK(read(zero, bytes, kSize) == kSize && bytes[kSize - 1] == 0);
        CHECK(getrandom(bytes, kSize / 16, 0) == kSize / 16);
    }
}

static volatile sig_atomic_t received, out_of_order;
static void count(int signal, siginfo_t* info, void* context) {
    (void)signal, (void)context;
    out_of_order |= info->si_value.sival_int != received++;
}

// Real-time signals queue, so each must come once, in order, with its value.
KEEP void signals(void) {
    const int total = (int)(20000 * scale);
    struct sigaction action = {.sa_sigaction = count, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGRTMIN, &action, NULL);
    pid_t child = fork();
    for (int i = 0; child == 0; i++) {
        if (i == total) _exit(0);
        while (sigqueue(getppid(), SIGRTMIN, (union sigval){.sival_int = i}) != 0) usleep(100);
        if (i % 4 == 0) burst();
    }
    while (received < total) burst();
    expect_success(child);
    CHECK(received == total && !out_of_order);
}

// The child counts its progress. Its CPU clock can still move after a stop has been reported.
KEEP void job_control(void) {
    volatile long* progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(progress != MAP_FAILED);
    pid_t child = fork();
    if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (child == 0) ++*progress;
    while (*progress == 0) usleep(100);
    for (int i = 0; i < 150 * scale; i++) {
        int status;
        usleep(2000);
        CHECK(kill(child, SIGSTOP) == 0 && waitpid(child, &status, WUNTRACED) == child);
        CHECK(WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
        long before = *progress;
        usleep(3000);
        CHECK(*progress == before);
        CHECK(kill(child, SIGCONT) == 0 && waitpid(child, &status, WCONTINUED) == child);
        CHECK(WIFCONTINUED(status));
    }
    int status;
    CHECK(kill(child, SIGTERM) == 0 && waitpid(child, &status, 0) == child &&
          WTERMSIG(status) == SIGTERM);
}

KEEP void* forever(void* unused) {
    for (;;) burst();
    return unused;
}

KEEP void* replace(void* unused) {
    spin(0.003);
    execl("/proc/self/exe", "stopped", "nothing", NULL);
    return unused;
}

KEEP void nothing(void) {}

// The exec kills threads that may be stopping, and moves the caller to the main thread's id.
KEEP void execs_from_threads(void) {
    for (int i = 0; i < 100 * scale; i++) {
        pid_t child = fork();
        pthread_t thread;
        for (int k = 0; child == 0 && k < 4; k++)
            pthread_create(&thread, NULL, k < 3 ? forever : replace, NULL);
        if (child == 0) forever(NULL);
        expect_success(child);
    }
}

KEEP void is_root(void) { CHECK(geteuid() == 0 && getenv("PADDING") != NULL); }

// A long environment makes the exec slow, so that many of them meet a stop.
KEEP void runs_setuid(void) {
    static char padding[100000];
    memset(padding, 'x', sizeof padding - 1);
    setenv("PADDING", padding, 1);
    for (int i = 0; i < 200 * scale; i++) {
        pid_t child = fork();
        if (child == 0) spin(0.001), execl("./setuid", "setuid", "is_root", NULL), _exit(2);
        expect_success(child);
    }
}

KEEP void leaks(void) {
    spin(0.005);
    for (int i = 0; i < 10; i++) CHECK(*(char* volatile*)&(char*){malloc(100)} != NULL);
}

int main(int argc, char** argv) {
    scale = argc > 2 ? atof(argv[2]) : 1;
    CASE(waits);
    CASE(polls);
    CASE(awaits);
    CASE(reads);
    CASE(signals);
    CASE(job_control);
    CASE(nothing);
    CASE(execs_from_threads);
    CASE(is_root);
    CASE(runs_setuid);
    CASE(leaks);
    return 2;
}
