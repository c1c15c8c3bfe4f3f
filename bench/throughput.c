// Counts how much work a thread gets done below 60 frames: sorting arrays that fill its L2 cache.
// Usage: throughput SECONDS
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kKeys = 1 << 16 };
static uint32_t keys[kKeys], sorted[kKeys];

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

static void sort_by_byte(int shift) {
    uint32_t starts[257] = {0};
    for (int i = 0; i < kKeys; i++) starts[(keys[i] >> shift & 255) + 1]++;
    for (int i = 0; i < 256; i++) starts[i + 1] += starts[i];
    for (int i = 0; i < kKeys; i++) sorted[starts[keys[i] >> shift & 255]++] = keys[i];
    for (int i = 0; i < kKeys; i++) keys[i] = sorted[i];
}

__attribute__((noinline)) static double descend(int left, double seconds) {
    volatile char pad[256];
    pad[0] = 0;
    if (left > 1) return descend(left - 1, seconds) + pad[0];
    int rounds = 0;
    double start = now();
    for (; now() - start < seconds; rounds++) sort_by_byte(rounds % 4 * 8);
    return rounds / (now() - start);
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    for (uint32_t i = 0; i < kKeys; i++) keys[i] = i * 2654435761U;
    printf("rounds_per_s %.2f\n", descend(60, atof(argv[1])));
    return 0;
}
