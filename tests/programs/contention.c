// Threads that take turns at one lock, and do as much work outside it. It prints how long they have
// waited by their own clocks. It goes on for as long as the file "hold" exists too.
// Usage: contention WAY SECONDS MICROSECONDS THREADS, where WAY is one of:
//   works, sleeps  what each thread does under a mutex, for MICROSECONDS
//   readers        the threads overlap under a read lock, and one more waits to write
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

static const char* way;
static long microseconds;
static atomic_int is_over;
static atomic_long waited_nanoseconds;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static inline __attribute__((always_inline)) void take_long(unsigned* seed) {
    long length = microseconds * (500 + rand_r(seed) % 1000);
    if (strcmp(way, "works") != 0) usleep(length / 1000);
    for (long end = now() + length; strcmp(way, "works") == 0 && now() < end;) {
    }
}

KEEP static void inside(unsigned* seed) { take_long(seed); }
KEEP static void outside(unsigned* seed) { take_long(seed); }

static void* take_turns(void* number) {
    for (unsigned seed = (unsigned)(long)number; !is_over; outside(&seed)) {
        long start = now();
        pthread_mutex_lock(&mutex);
        waited_nanoseconds += now() - start;
        inside(&seed);
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

static void* read_often(void* number) {
    for (unsigned seed = (unsigned)(long)number; !is_over; outside(&seed)) {
        pthread_rwlock_rdlock(&rwlock);
        inside(&seed);
        pthread_rwlock_unlock(&rwlock);
    }
    return NULL;
}

static void* write_often(void* unused) {
    for (; !is_over; usleep(microseconds)) {
        long start = now();
        pthread_rwlock_wrlock(&rwlock);
        waited_nanoseconds += now() - start;
        pthread_rwlock_unlock(&rwlock);
    }
    return unused;
}

int main(int count, char** words) {
    enum { kMostThreads = 64 };
    pthread_t threads[kMostThreads + 1];
    long started = 0;
    if (count != 5 || atoi(words[4]) > kMostThreads) return 2;
    way = words[1];
    microseconds = atol(words[3]);
    int has_readers = strcmp(way, "readers") == 0;
    for (; started < atoi(words[4]); started++)
        pthread_create(&threads[started], NULL, has_readers ? read_often : take_turns,
                       (void*)started);
    if (has_readers) pthread_create(&threads[started++], NULL, write_often, NULL);
    for (long end = now() + (long)(atof(words[2]) * 1e9); now() < end || is_held("hold");)
        usleep(10000);
    is_over = 1;
    while (started > 0) pthread_join(threads[--started], NULL);
    printf("%f\n", (double)waited_nanoseconds / 1e9);
    return 0;
}
