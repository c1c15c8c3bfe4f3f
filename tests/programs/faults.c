// Touches 3 * PAGES new pages in many() and PAGES in few(), writes `watched` 1,000 times, and calls
// getppid 500 times. Then it sleeps for SECONDS in nap(), ten times, with a little work between.
// Usage: faults [PAGES=1000] [SECONDS=0]
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone, no_icf))

volatile long watched;

KEEP void many(volatile char* start, long pages) {
    for (long i = 0; i < pages; i++) start[i * 4096] = 1;
}
KEEP void few(volatile char* start, long pages) {
    for (long i = 0; i < pages; i++) start[i * 4096] = 1;
}
KEEP void poke(void) {
    for (int i = 0; i < 1000; i++) watched = i;
}
KEEP int nap(double seconds) { return usleep((useconds_t)(seconds * 1e6)) + 1; }

int main(int argc, char** argv) {
    long pages = argc > 1 ? atol(argv[1]) : 1000;
    size_t size = (size_t)pages * 4 * 4096;
    char* start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(start, size, MADV_NOHUGEPAGE);
    many(start, 3 * pages);
    few(start + 3 * pages * 4096, pages);
    poke();
    for (int i = 0; i < 500; i++) getppid();
    for (int i = 0; argc > 2 && i < 10; i++) {
        nap(atof(argv[2]));
        for (volatile int k = 0; k < 1000000; k++) {
        }
    }
    return 0;
}
