// Spends its time under one kind of frame that is hard to unwind. Usage: awkward KIND
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

static const double kSeconds = 0.4;
static volatile int size = 64;

KEEP void leaf(volatile char* data) {
    spin(kSeconds);
    if (data) data[0] = 1;
}

KEEP void vdso(void) {
    struct timespec t;
    for (double end = cpu_now() + kSeconds; cpu_now() < end;) {
        for (int i = 0; i < 20000; i++) clock_gettime(CLOCK_MONOTONIC, &t);
    }
}

KEEP void plt(void) {
    for (double end = cpu_now() + kSeconds; cpu_now() < end;) {
        for (int i = 0; i < 200000; i++) size = abs(size);
    }
}

KEEP void handler(int signal) {
    (void)signal;
    leaf(NULL);
    _exit(0);
}

// The faulting instruction is its first, so one byte before it is another function.
__asm__(
    ".text\n.type interrupted, @function\ninterrupted:\n.cfi_startproc\nud2\n.cfi_endproc\n.size "
    "interrupted, .-interrupted");
void interrupted(void);

KEEP void signalled(void) {
    signal(SIGILL, handler);
    interrupted();
}

KEEP __attribute__((noreturn)) void never_returns(void) {
    leaf(NULL);
    _exit(0);
}

KEEP void ends_in_call(void) { never_returns(); }

// With both a realigned and a variable part, GCC finds the caller through an expression.
KEEP __attribute__((force_align_arg_pointer)) void realigned(void) {
    volatile char aligned[64] __attribute__((aligned(64)));
    volatile char* variable = __builtin_alloca((size_t)size);
    variable[0] = 0;
    leaf(aligned);
}

int main(int argc, char** argv) {
    if (argc < 2) return 2;
    if (!strcmp(argv[1], "vdso")) vdso();
    if (!strcmp(argv[1], "plt")) plt();
    if (!strcmp(argv[1], "signal")) signalled();
    if (!strcmp(argv[1], "noreturn")) ends_in_call();
    if (!strcmp(argv[1], "realigned")) realigned();
    return 0;
}
