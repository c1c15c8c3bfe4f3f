// split.c for Windows: time divides 60/30/10 among heavy(), medium() and light(), and every stack
// is worker > bulge > descend x DEPTH > work > leaf. Usage: split [SECONDS=2] [DEPTH=40]
// [THREADS=1] With -DEMBEDDED it profiles itself into profile.json.gz. It does as much work as an
// idle CPU does in about SECONDS, and goes on for as long as the file "hold" exists. At its end it
// copies the file "hold-again" to "hold", so that a test can hold each of several runs.
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <windows.h>

#ifdef EMBEDDED
#include <sonde/sonde.h>
#endif

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noinline, noclone, no_icf))
#endif

static double seconds;
static int depth;
static volatile size_t bulge_bytes = 20000;

static inline __attribute__((always_inline)) uint64_t mix(uint64_t x, long rounds) {
    for (long i = 0; i < rounds; i++) x = (x ^ (x >> 29)) * 0x9E3779B97F4A7C15ULL + 1;
    return x;
}

KEEP uint64_t heavy(uint64_t x, long unit) { return mix(x, 6 * unit); }
KEEP uint64_t medium(uint64_t x, long unit) { return mix(x, 3 * unit); }
KEEP uint64_t light(uint64_t x, long unit) { return mix(x, unit); }

static int is_held(void) { return GetFileAttributesA("hold") != INVALID_FILE_ATTRIBUTES; }

KEEP uint64_t work(void) {
    uint64_t x = 1;
    for (int round = 0; round < seconds * 400 || round % 10 != 0 || is_held(); round++) {
        long unit = 100000 + (long)(x % 100000);  // Varied, so no sampling rate locks on to it.
        x = light(medium(heavy(x, unit), unit), unit);
    }
    return x;
}

KEEP uint64_t descend(int left) {
    volatile char pad[256];
    pad[0] = 1;
    uint64_t x = left > 1 ? descend(left - 1) : work();
    return x + (uint64_t)pad[0];
}

KEEP uint64_t bulge(void) {
    volatile char* pad = _alloca(bulge_bytes);
    pad[0] = 1;
    return descend(depth) + (uint64_t)pad[0];
}

KEEP DWORD WINAPI worker(void* unused) { return (DWORD)(bulge() & 1); }

int main(int argc, char** argv) {
    seconds = argc > 1 ? atof(argv[1]) : 2;
    depth = argc > 2 ? atoi(argv[2]) : 40;
    int threads = argc > 3 ? atoi(argv[3]) : 1;
#ifdef EMBEDDED
    sonde_options options = sonde_default_options();
    options.output = "profile.json.gz";
    options.rate = 1000;
    if (sonde_start(&options) != SONDE_OK) return 1;
#endif
    HANDLE others[8];
    for (int i = 1; i < threads; i++) others[i] = CreateThread(NULL, 0, worker, NULL, 0, NULL);
    volatile DWORD done = worker(NULL);
    for (int i = 1; i < threads; i++) WaitForSingleObject(others[i], INFINITE);
    CopyFileA("hold-again", "hold", FALSE);
    return 0;
}
