// CPU time divides 60/30/10 among heavy(), medium() and light(), below DEPTH frames of descend().
// Every stack is worker > bulge > descend x DEPTH > work > leaf; bulge() takes BULGE bytes of
// stack. Usage: split [SECONDS=2] [DEPTH=40] [BULGE=16] [THREADS=1] SECONDS is CPU time per thread.
// It goes on for as long as the file $HOLD, or "hold", exists.
// Prints the split as the threads' own CPU clocks measured it.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone, no_icf))

static double seconds;
static int depth, bulge_bytes;
static const char* hold;

static double cpu_now(void) {
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

static inline __attribute__((always_inline)) uint64_t mix(uint64_t x, long rounds) {
    for (long i = 0; i < rounds; i++) x = (x ^ (x >> 29)) * 0x9E3779B97F4A7C15ULL + 1;
    return x;
}

KEEP uint64_t heavy(uint64_t x, long unit) { return mix(x, 6 * unit); }
KEEP uint64_t medium(uint64_t x, long unit) { return mix(x, 3 * unit); }
KEEP uint64_t light(uint64_t x, long unit) { return mix(x, unit); }

KEEP uint64_t work(double* spent) {
    uint64_t x = 1;
    for (double start = cpu_now(), t0 = start; t0 - start < seconds || access(hold, F_OK) == 0;) {
        long unit = 100000 + (long)(x % 100000);  // Varied, so no sampling rate locks on to it.
        x = heavy(x, unit);
        double t1 = cpu_now();
        x = medium(x, unit);
        double t2 = cpu_now();
        x = light(x, unit);
        double t3 = cpu_now();
        spent[0] += t1 - t0, spent[1] += t2 - t1, spent[2] += t3 - t2;
        t0 = t3;
    }
    return x;
}

KEEP uint64_t descend(int left, double* spent) {
    volatile char pad[256];
    pad[0] = 1;
    uint64_t x = left > 1 ? descend(left - 1, spent) : work(spent);
    return x + (uint64_t)pad[0];
}

KEEP uint64_t bulge(double* spent) {
    volatile char* pad = __builtin_alloca((size_t)bulge_bytes);
    pad[0] = 1;
    return descend(depth, spent) + (uint64_t)pad[0];
}

KEEP void* worker(void* spent) { return (void*)(uintptr_t)(bulge(spent) & 1); }

int main(int argc, char** argv) {
    seconds = argc > 1 ? atof(argv[1]) : 2;
    depth = argc > 2 ? atoi(argv[2]) : 40;
    bulge_bytes = argc > 3 ? atoi(argv[3]) : 16;
    hold = getenv("HOLD") ? getenv("HOLD") : "hold";
    int threads = argc > 4 ? atoi(argv[4]) : 1;
    double(*spent)[3] = calloc((size_t)threads, sizeof *spent);
    pthread_t* ids = calloc((size_t)threads, sizeof *ids);
    for (int i = 1; i < threads; i++) pthread_create(&ids[i], NULL, worker, spent[i]);
    void* volatile done = worker(spent[0]);
    (void)done;
    for (int i = 1; i < threads; i++) {
        pthread_join(ids[i], NULL);
        for (int k = 0; k < 3; k++) spent[0][k] += spent[i][k];
    }
    printf("heavy %.4f medium %.4f light %.4f\n", spent[0][0], spent[0][1], spent[0][2]);
    return 0;
}
