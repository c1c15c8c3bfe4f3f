// A host whose waits in io_uring any signal would end.
#include "host.h"

#include <linux/io_uring.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

// With the word "inline", as liburing does it: without libc.
static long ring_call(long number, long a, long b, long c, long d, long e, long f) {
#ifdef __x86_64__
    if (has_word("inline")) {
        register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
        __asm__ volatile("syscall"
                         : "+a"(number)
                         : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                         : "rcx", "r11", "memory");
        return number;
    }
#endif
    long result = syscall(number, a, b, c, d, e, f);
    return result < 0 ? -errno : result;
}

// Prints the CPU time of its waits.
KEEP void waits_in_io_uring(void) {
    struct io_uring_params parameters = {0};
    long ring = ring_call(SYS_io_uring_setup, 4, (long)&parameters, 0, 0, 0, 0);
    if (ring < 0 || !(parameters.features & IORING_FEAT_EXT_ARG)) return;
    struct __kernel_timespec moment = {0, 1};
    struct io_uring_getevents_arg wait = {.ts = (unsigned long)&moment};
    prctl(PR_SET_TIMERSLACK, 1);
    double start = cpu_now();
    while (cpu_now() < start + 0.2) {
        CHECK(ring_call(SYS_io_uring_enter, ring, 0, 1,
                        IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, (long)&wait,
                        sizeof wait) == -ETIME);
    }
    printf("%g\n", cpu_now() - start);
    spin_through_ticks(0.01);
}

int run_io_uring_case(int argc, char** argv) {
    CASE(waits_in_io_uring);
    return 2;
}
