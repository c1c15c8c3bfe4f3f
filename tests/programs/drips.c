// Touches new pages in drip(), a few each millisecond, while the file "hold" exists. It stops at so
// few that one of perf's rings holds them all. Prints how many it has touched.
#include <stdio.h>
#include <sys/mman.h>

#include "spin.h"

enum { kMostPages = 3000, kPageSize = 4096 };

KEEP void drip(volatile char* page) { *page = 1; }

int main(void) {
    size_t size = (size_t)kMostPages * kPageSize;
    char* start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(start, size, MADV_NOHUGEPAGE);
    int pages = 0;
    for (; is_held("hold"); usleep(200)) {
        if (pages < kMostPages) drip(start + (size_t)pages++ * kPageSize);
    }
    printf("%d\n", pages);
    return 0;
}
