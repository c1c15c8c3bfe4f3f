// Burns CPU time in the function that calls it, which stays the leaf of nearly every sample.
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, disable_tail_calls))
#else
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline __attribute__((always_inline)) double cpu_now(void) {
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

static inline __attribute__((always_inline)) void spin(double seconds) {
    for (double end = cpu_now() + seconds; cpu_now() < end;) {
        for (int i = 0; i < 100000; i++) __asm__ volatile("");
    }
}

// A test holds a program in a phase, until that has enough samples, by keeping a file in existence.
static inline __attribute__((always_inline)) int is_held(const char* file) {
    return access(file, F_OK) == 0;
}

static inline __attribute__((always_inline)) void spin_while_held(const char* file) {
    while (is_held(file)) spin(0.005);
}
