// Takes a known number of page faults at known lines: 300 and 100 in code that is inlined into
// work(), 50 and 30 in two functions that it calls through one pointer, and 20 at the bottom of a
// recursion. The tests find those lines by their comments.
#include <stddef.h>
#include <sys/mman.h>

#define KEEP __attribute__((noinline, noclone, no_icf))
#define INLINE static inline __attribute__((always_inline))

INLINE volatile char* touch(volatile char* page, int count) {
    for (; count > 0; count--, page += 4096) *page = 1;  // the store
    return page;
}

KEEP volatile char* step_left(volatile char* page) { return touch(page, 50); }
KEEP volatile char* step_right(volatile char* page) { return touch(page, 30); }
volatile char* (*volatile steps[64])(volatile char*) = {step_left, step_right};
volatile int step_count = 2;

KEEP volatile char* descend(volatile char* page, int depth) {
    if (depth == 0) return touch(page, 20);
    return descend(page, depth - 1) + 1;  // the recursion
}

KEEP volatile char* work(volatile char* page) {
    page = touch(page, 300);                                     // the first loop
    for (int i = 0; i < step_count; i++) page = steps[i](page);  // the pointer
    page = touch(page, 100);                                     // the second loop
    return descend(page, 5) + 1;                                 // the call
}

int main(void) {
    size_t size = (size_t)500 * 4096;
    char* start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(start, size, MADV_NOHUGEPAGE);
    return work(start) == NULL;
}
