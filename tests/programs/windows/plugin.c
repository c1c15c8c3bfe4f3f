// Built twice with -DNAME=x, so that different functions lie at the same addresses. Each call
// leaks.
#include <stdlib.h>

#define KEEP __attribute__((noinline, noclone, optimize("no-optimize-sibling-calls")))

void* volatile leaked;

KEEP void NAME(void (*callback)(void)) {
    leaked = malloc(1111);
    callback();
}

__declspec(dllexport) KEEP void run(void (*callback)(void)) { NAME(callback); }
