// Two threads take turns through pipes, and so switch about 100,000 times a second on one CPU.
// Usage: switches SECONDS WORK, where WORK is the length of a turn in rounds of a loop.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int there[2], back[2];
static long work;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void take_turn(int from, int to) {
    char token = 0;
    if (read(from, &token, 1) != 1) exit(1);
    for (long i = 0; i < work; i++) __asm__ volatile("");
    if (write(to, &token, 1) != 1) exit(1);
}

static void* answer(void* unused) {
    for (;;) take_turn(there[0], back[1]);
    return unused;
}

int main(int count, char** words) {
    pthread_t other;
    if (count != 3 || pipe(there) != 0 || pipe(back) != 0 || write(back[1], "", 1) != 1) return 1;
    work = atol(words[2]);
    pthread_create(&other, NULL, answer, NULL);
    long turns = 0;
    double start = now();
    for (double end = start + atof(words[1]); turns % 128 != 0 || now() < end; turns += 2)
        take_turn(back[0], there[1]);
    printf("seconds %f turns_per_s %.0f\n", now() - start, (double)turns / (now() - start));
    return 0;
}
