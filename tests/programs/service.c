// Programs to attach to. Each prints a line when it is ready, and ends with its standard input.
//   echo       copies its input through epoll_wait, which it never retries, beside two busy threads
//   grows S    is busy in early(); after a line of input also in a new thread and then in a
//              new process, each for S seconds and while "hold-thread" or "hold-child" exists
//   relay      has 100 idle threads, and 8 chains in which each thread touches one new page in
//              touch_page(), works, and starts the next
//   bursty N   has N threads that work for 60 us, twice as often in often() as in seldom(), and nap
//   varied     has threads that run, sleep and wait for a lock
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "cases.h"
#include "task_state.h"

static double amount;

static void start(void* (*body)(void*), void* argument) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 16);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    CHECK(pthread_create(&thread, &attributes, body, argument) == 0);
}

static void ready(void) { CHECK(write(1, "ready\n", 6) == 6); }

KEEP int read_line(void) {
    char line[64];
    return read(0, line, sizeof line) > 0;
}

// The thread that has last taken its name.
static _Atomic int named;

static void take_name(const char* name) {
    prctl(PR_SET_NAME, name);
    named = gettid();
}

// Returns once the new thread has its name and is in that state.
static void start_until(char state, void* (*body)(void*)) {
    named = 0;
    start(body, NULL);
    while (named == 0 || state_of(named) != state) usleep(100);
}

KEEP void* early(void* unused) {
    take_name("runner");
    spin(300);
    return unused;
}

// A new thread blocks every signal until it first runs.
static pthread_barrier_t have_started;

KEEP void* naps(void* unused) {
    pthread_barrier_wait(&have_started);
    for (;;) spin(0.0002), usleep(200);
    return unused;
}

KEEP void echo(void) {
    pthread_barrier_init(&have_started, NULL, 3);
    start(naps, NULL), start(naps, NULL);
    pthread_barrier_wait(&have_started);
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event) == 0);
    ready();
    for (char byte;; spin(0.0001)) {
        CHECK(epoll_wait(poller, &event, 1, -1) == 1);
        if (read(0, &byte, 1) != 1) return;
        CHECK(write(1, &byte, 1) == 1);
    }
}

KEEP void* late_thread(void* unused) {
    spin(amount);
    spin_while_held("hold-thread");
    return unused;
}

KEEP void late_child(void) {
    spin(amount);
    spin_while_held("hold-child");
}

KEEP void grows(void) {
    start_until('R', early);
    ready();
    while (read_line()) {
        pthread_t thread;
        pthread_create(&thread, NULL, late_thread, NULL);
        pthread_join(thread, NULL);
        pid_t child = fork();
        if (child == 0) late_child(), _exit(0);
        expect_success(child);
        ready();
    }
}

KEEP void* sleeper(void* unused) {
    take_name("sleeper");
    CHECK(sleep(3000) == 0);
    return unused;
}

KEEP void touch_page(volatile char* page) { *page = 1; }

KEEP void* pass_on(void* chain) {
    char name[] = {'c', 'h', 'a', 'i', 'n', (char)('0' + (long)chain), 0};
    prctl(PR_SET_NAME, name);
    char* page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    touch_page(page);
    munmap(page, 1);
    // Mostly at once, so that many are born while the profiler attaches.
    spin(rand() % 16 == 0 ? 0.005 : 0);
    start(pass_on, chain);
    return NULL;
}

KEEP void relay(void) {
    for (int i = 0; i < 100; i++) start_until('S', sleeper);
    for (long chain = 0; chain < 8; chain++) start(pass_on, (void*)chain);
    ready();
    read_line();
}

static inline __attribute__((always_inline)) void work(void) {
    for (int i = 0; i < 150000; i++) __asm__ volatile("");
}
KEEP void often(void) { work(); }
KEEP void seldom(void) { work(); }

KEEP void* bursts(void* seed) {
    for (unsigned state = (unsigned)(long)seed;;) {
        usleep(20000 + (useconds_t)rand_r(&state) % 200000);
        rand_r(&state) % 3 != 0 ? often() : seldom();
    }
    return NULL;
}

KEEP void bursty(void) {
    for (long i = 0; i < amount; i++) start(bursts, (void*)i);
    ready();
    read_line();
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
KEEP void* locked_out(void* unused) {
    take_name("a\"b\n\033[31m");
    pthread_mutex_lock(&mutex);
    return unused;
}

KEEP void varied(void) {
    pthread_mutex_lock(&mutex);
    start_until('R', early), start_until('S', sleeper), start_until('S', locked_out);
    ready();
    read_line();
}

int main(int argc, char** argv) {
    amount = argc > 2 ? atof(argv[2]) : 0;
    CASE(echo);
    CASE(grows);
    CASE(relay);
    CASE(bursty);
    CASE(varied);
    return 2;
}
