// Spends its time under one kind of frame that is hard to unwind. Usage: awkward KIND [SECONDS=0.4]
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "spin.h"

static double seconds;
static volatile int size = 64;

KEEP void leaf(volatile char* data) {
    spin(seconds);
    if (data) data[0] = 1;
}

KEEP void vdso(void) {
    struct timespec t;
    for (double end = cpu_now() + seconds; cpu_now() < end;) {
        for (int i = 0; i < 20000; i++) clock_gettime(CLOCK_MONOTONIC, &t);
    }
}

KEEP void leave(int signal) {
    (void)signal;
    _exit(0);
}

// On some CPUs no interrupt lands on a lone jump. So the stub of abs() is made to jump to itself.
KEEP void plt(void) {
    const unsigned char* stub = NULL;
#ifdef __aarch64__
    // It is found from a call that is never made. Its adrp and ldr tell the slot.
    const int32_t* call = NULL;
    __asm__("adr %0, 1f; b 2f; 1: bl abs; 2:" : "=r"(call));
    const uint32_t* code = (const uint32_t*)call + (*call << 6 >> 6);
    stub = (const unsigned char*)code;
    while ((*code & 0x9f000000) != 0x90000000) code++;
    intptr_t pages = (intptr_t)((int32_t)(code[0] << 8) >> 13) * 4 + (code[0] >> 29 & 3);
    const void** slot =
        (const void**)(((intptr_t)code / 4096 + pages) * 4096) + (code[1] >> 10 & 0xfff);
#else
    __asm__("lea abs@PLT(%%rip), %0" : "=r"(stub));
    const unsigned char* jump = stub;
    while (jump[0] != 0xff || jump[1] != 0x25) jump++;
    int32_t distance = 0;
    memcpy(&distance, jump + 2, sizeof distance);
    const void** slot = (const void**)(jump + 6 + distance);
#endif
    if (mprotect((char*)slot - (uintptr_t)slot % getpagesize(), 1, PROT_READ | PROT_WRITE))
        _exit(1);
    *slot = stub;

    signal(SIGVTALRM, leave);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = (long)(seconds * 1e6)}, NULL);
    size = abs(size);
}

KEEP void handler(int signal) {
    (void)signal;
    leaf(NULL);
    _exit(0);
}

#ifdef __aarch64__
#define ILLEGAL "udf 0"
#else
#define ILLEGAL "ud2"
#endif

// The faulting instruction is its first, so one byte before it is another function.
__asm__(".text\n.type interrupted, @function\ninterrupted:\n.cfi_startproc\n" ILLEGAL
        "\n.cfi_endproc\n.size "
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
#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
KEEP void
realigned(void) {
    volatile char aligned[64] __attribute__((aligned(64)));
    volatile char* variable = __builtin_alloca((size_t)size);
    variable[0] = 0;
    leaf(aligned);
}

int main(int argc, char** argv) {
    if (argc < 2) return 2;
    seconds = argc > 2 ? atof(argv[2]) : 0.4;
    if (!strcmp(argv[1], "vdso")) vdso();
    if (!strcmp(argv[1], "plt")) plt();
    if (!strcmp(argv[1], "signal")) signalled();
    if (!strcmp(argv[1], "noreturn")) ends_in_call();
    if (!strcmp(argv[1], "realigned")) realigned();
    return 0;
}
