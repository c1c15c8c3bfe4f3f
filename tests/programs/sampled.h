// Lets a program compute until a profiler has sampled it, however busy the machine is.
// The loops are inlined, so the samples fall in the function that calls them. Include it after
// spin.h or cases.h.
#include <stdlib.h>

#include "../../include/sonde/sonde.h"

// These are null unless one of Sonde's libraries is linked or preloaded.
#pragma weak sonde_get_stats
#pragma weak sonde_pause

// A program that loads the library with dlopen sets this itself.
static __typeof__(&sonde_get_stats) get_stats = sonde_get_stats;

// Also makes the library read all pending samples. All zeros if no library samples this process.
static inline sonde_stats library_stats(void) {
    sonde_stats stats = {0};
    if (get_stats) get_stats(&stats, sizeof stats);
    return stats;
}

// Pauses the library, and returns how many samples its files must hold.
static inline unsigned long long final_sample_count(void) {
    if (sonde_pause) sonde_pause();
    return library_stats().samples;
}

// The thread's user time, which moves only when a tick of the kernel finds the thread running.
static inline __attribute__((always_inline)) long user_ticks(void) {
    const clockid_t own_user_time = -3;
    struct timespec time;
    clock_gettime(own_user_time, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

// Uses at least that much CPU time, and ends just after a tick. Timers on CPU clocks fire only on
// ticks. spin() can miss every tick on a busy machine, since each reading of the precise CPU clock
// is a chance for the scheduler to take the CPU away.
static inline __attribute__((always_inline)) void spin_through_ticks(double seconds) {
    for (double end = cpu_now() + seconds; cpu_now() < end;) {
        for (long seen = user_ticks(); user_ticks() == seen;) {
            for (int i = 0; i < 100000; i++) __asm__ volatile("");
        }
    }
}

// A round takes two intervals, so a sample falls due in each. A library inside the process can
// start late or drop samples, so the rounds go on until it has counted some. If sampling is
// broken, this hangs until the test's watchdog ends it.
static inline __attribute__((always_inline)) void spin_until_sampled(void) {
    enum { kFewestRounds = 3, kLowestRate = 99 };
    sonde_stats now = library_stats();
    uint64_t wanted = now.samples + kFewestRounds;
    for (int round = 0; round < kFewestRounds || (now.rate > 0 && now.samples < wanted); round++) {
        spin_through_ticks(2 / (now.rate > 0 ? now.rate : (double)kLowestRate));
        now = library_stats();
    }
}

// Statistical tests set PHASE_SECONDS, to compare a phase's samples with its CPU time.
static inline double phase_seconds(void) {
    const char* text = getenv("PHASE_SECONDS");
    return text ? atof(text) : 0;
}

static inline __attribute__((always_inline)) void run_phase(void) {
    if (phase_seconds() > 0) {
        spin(phase_seconds());
    } else {
        spin_until_sampled();
    }
}
