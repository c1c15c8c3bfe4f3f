// Replaces small heap blocks as fast as it can, then leaves 96 MiB live in hold_large(), 32 MiB in
// hold_small() and nothing in churn().
// Usage: churn [MILLIONS_OF_PAIRS=50]. Prints nanoseconds per malloc/free pair.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noinline, noclone, no_icf))
enum { kSlots = 1024, kMiB = 1 << 20 };

static void* volatile escape;

KEEP void churn(long pairs) {
    static void* slots[kSlots];
    uint64_t x = 1;
    for (long i = 0; i < pairs; i++) {
        x = x * 6364136223846793005ULL + 1442695040888963407ULL;
        size_t slot = (x >> 33) % kSlots;
        free(slots[slot]);
        slots[slot] = malloc(16 + (x >> 56));
    }
    for (int i = 0; i < kSlots; i++) free(slots[i]);
}

KEEP void hold_large(void) {
    for (int i = 0; i < 96; i++) escape = malloc(kMiB);
}

KEEP void hold_small(void) {
    for (int i = 0; i < 32 * kMiB / 64; i++) escape = malloc(64);
}

int main(int argc, char** argv) {
    long pairs = (long)((argc > 1 ? atof(argv[1]) : 50) * 1e6);
    struct timespec a, b;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &a);
    churn(pairs);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &b);
    hold_large();
    hold_small();
    double ns = (double)(b.tv_sec - a.tv_sec) * 1e9 + (double)(b.tv_nsec - a.tv_nsec);
    printf("ns_per_pair %.2f\n", ns / (double)pairs);
    return 0;
}
