// Has an allocator that only its one thread may use, and aborts if another does.
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../cases.h"
#include "../sampled.h"

static _Alignas(16) char heap[1 << 20];
static size_t used;

void* malloc(size_t size) {
    if (gettid() != getpid() || size > sizeof heap - used - 16) abort();
    used += (size + 15) / 16 * 16;
    return heap + sizeof heap - used;
}

void* calloc(size_t count, size_t size) {
    void* (*volatile allocate)(size_t) = malloc;
    return allocate(count * size);
}

void* realloc(void* old, size_t size) { return old ? (abort(), NULL) : malloc(size); }

void free(void* memory) {
    if (memory && gettid() != getpid()) abort();
}

// Usage: own_allocator [FILES]. It goes on until the library has written so many files, or else for
// longer than the library keeps samples to itself.
int main(int argc, char** argv) {
#ifdef LINKED
    sonde_options options = sonde_default_options();
    options.output = "profile.json.gz";
    options.rotate_seconds = 0.1;
    if (sonde_start(&options) != SONDE_OK) return 1;
#endif
    spin_until_sampled();
    if (argc == 1) usleep(700000);
    while (argc > 1 && library_stats().files_written < (uint64_t)atoi(argv[1]))
        spin_until_sampled();
}
