// One culprit keeps three victims waiting, beside innocent sleepers. It prints how long the victims
// have waited by their own clocks. It goes on for as long as the file "hold" exists too.
// Usage: culprit WAY SECONDS [MICROSECONDS [sleeps]], where WAY is mutex, write-lock, read-lock,
// condition, join, pipe, unix, tcp or deadlock. The culprit works, or sleeps, for MICROSECONDS at a
// time.
#define _GNU_SOURCE
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "spin.h"

enum { kVictims = 3 };

static const char* way;
static long microseconds = 20000;
static int sleeps;
static atomic_int is_over;
static atomic_long waited_microseconds;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t other_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long generation;
static int channels[kVictims][2];

static int is(const char* name) { return strcmp(way, name) == 0; }
static int is_of_a_lock(void) { return is("mutex") || is("write-lock") || is("read-lock"); }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void take_long(void) {
    if (sleeps) usleep(microseconds);
    for (double end = now() + microseconds / 1e6; !sleeps && now() < end;) {
    }
}

// It ends in a tail call, so the stack that wakes a victim does not show it.
__attribute__((noipa, optimize("optimize-sibling-calls"))) static int culprit(void) {
    if (is("mutex")) pthread_mutex_lock(&mutex);
    if (is("write-lock")) pthread_rwlock_wrlock(&rwlock);
    if (is("read-lock")) pthread_rwlock_rdlock(&rwlock);
    take_long();
    if (is("write-lock") || is("read-lock")) return pthread_rwlock_unlock(&rwlock);
    return is("mutex") ? pthread_mutex_unlock(&mutex) : 0;
}

KEEP static void between_turns(void) { usleep(microseconds / 4 + 100); }

static void* run_culprit_once(void* unused) {
    culprit();
    return unused;
}

static void* run_culprit(void* unused) {
    while (!is_over) {
        culprit();
        if (is_of_a_lock()) between_turns();
        pthread_mutex_lock(&mutex);
        generation++;
        pthread_mutex_unlock(&mutex);
        pthread_cond_broadcast(&changed);
        for (int i = 0; i < kVictims && channels[i][1] != 0; i++) write(channels[i][1], "x", 1);
    }
    return unused;
}

KEEP static void victim(int number) {
    char byte;
    pthread_t helper;
    if (is("mutex") || is("condition")) {
        pthread_mutex_lock(&mutex);
        for (long seen = generation; is("condition") && generation == seen;)
            pthread_cond_wait(&changed, &mutex);
        pthread_mutex_unlock(&mutex);
    } else if (is_of_a_lock()) {
        number == 0 ? pthread_rwlock_wrlock(&rwlock) : pthread_rwlock_rdlock(&rwlock);
        pthread_rwlock_unlock(&rwlock);
    } else if (is("join")) {
        pthread_create(&helper, NULL, run_culprit_once, NULL);
        pthread_join(helper, NULL);
    } else {
        read(channels[number][0], &byte, 1);
    }
    __asm__ volatile("");
}

static void* run_victim(void* number) {
    while (!is_over) {
        double start = now();
        victim((int)(long)number);
        waited_microseconds += (long)(1e6 * (now() - start));
        if (is_of_a_lock()) usleep(200);
    }
    return NULL;
}

// They sleep longer than the culprit: under a lock that nobody wants, until time-outs, and for
// good.
KEEP static void* innocent(void* how) {
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&own);
    int ends[2];
    for (pipe(ends);;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += 30000000;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        pthread_cond_t own_condition = PTHREAD_COND_INITIALIZER;
        if ((long)how == 0) usleep(30000);
        if ((long)how == 1) poll(&(struct pollfd){ends[0], POLLIN}, 1, 30);
        if ((long)how == 2) pthread_cond_timedwait(&own_condition, &own, &until);
        if ((long)how == 3) pthread_cond_wait(&never, &own);
    }
}

static void open_channel(int ends[2]) {
    if (is("pipe")) pipe(ends);
    if (is("unix")) socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (!is("tcp")) return;
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    bind(listener, (void*)&address, size);
    listen(listener, 1);
    getsockname(listener, (void*)&address, &size);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(ends[1], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    connect(ends[1], (void*)&address, size);
    ends[0] = accept(listener, NULL, NULL);
}

static void* lock_both(void* first) {
    static atomic_int holders;
    pthread_setname_np(pthread_self(), first == &mutex ? "left" : "right");
    pthread_mutex_lock(first);
    for (holders++; holders != 2;) usleep(100);
    pthread_mutex_lock(first == &mutex ? &other_mutex : &mutex);
    return NULL;
}

int main(int count, char** words) {
    way = words[1];
    if (count > 3) microseconds = atol(words[3]);
    sleeps = count > 4;
    pthread_t thread;
    if (is("deadlock")) {
        pthread_create(&thread, NULL, lock_both, &mutex);
        pthread_create(&thread, NULL, lock_both, &other_mutex);
        return pthread_join(thread, NULL);
    }
    for (long how = 0; how < 4; how++) pthread_create(&thread, NULL, innocent, (void*)how);
    // Several helpers at once would compete for the CPUs, and several writers wait for each other.
    for (long i = 0; i < (is("join") || is("read-lock") ? 1 : kVictims); i++) {
        open_channel(channels[i]);
        pthread_create(&thread, NULL, run_victim, (void*)i);
    }
    if (!is("join")) pthread_create(&thread, NULL, run_culprit, NULL);
    for (double end = now() + atof(words[2]); now() < end || is_held("hold");) usleep(10000);
    is_over = 1;
    usleep(2 * microseconds + 1000);
    printf("%f\n", waited_microseconds / 1e6);
    return 0;
}
