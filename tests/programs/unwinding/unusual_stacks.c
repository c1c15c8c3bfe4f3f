// Works on stacks whose extent is hard to know. Each case goes on for the seconds in its second
// argument, and while it is held.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "../cases.h"

static double until;

static int goes_on(void) { return wall_now() < until || is_held("hold"); }

KEEP void work(void) {
    for (int i = 0; i < 1000000; i++) __asm__ volatile("");
}

KEEP void keep_working(void) {
    do {
        work();
    } while (goes_on());
}

KEEP int descend(int levels, void (*at_bottom)(void)) {
    volatile char locals[256];
    locals[0] = 0;
    levels > 1 ? (void)descend(levels - 1, at_bottom) : at_bottom();
    return locals[0];
}

KEEP void deep(void) { descend(20000, keep_working); }

KEEP void keep_napping(void) {
    do {
        usleep(1000);
    } while (goes_on());
}

KEEP void deep_naps(void) { descend(1000, keep_napping); }

static void in_thread(void* (*body)(void*)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

KEEP void* descend_in_thread(void* unused) {
    descend(2000, keep_working);
    return unused;
}

KEEP void deep_thread(void) { in_thread(descend_in_thread); }

// The pages of this buffer are never touched, so they do not exist.
KEEP void below_buffer(void (*next)(void)) {
    char buffer[200 << 10];
    __asm__ volatile("" : : "r"(buffer) : "memory");
    next();
}

KEEP void* use_buffer(void* unused) {
    below_buffer(keep_working);
    return unused;
}

KEEP void untouched_buffer(void) { in_thread(use_buffer); }

// It takes away a page that holds frames of descend().
KEEP void hide_callers(void) {
    long page = sysconf(_SC_PAGESIZE);
    void* hidden = (void*)(((long)__builtin_frame_address(0) + 2 * page) & -page);
    CHECK(mprotect(hidden, page, PROT_NONE) == 0);
    keep_working();
    CHECK(mprotect(hidden, page, PROT_READ | PROT_WRITE) == 0);
}

KEEP void unreadable_page(void) { descend(1000, hide_callers); }

KEEP void on_signal(int number) { descend(number, keep_working); }
KEEP void raise_signal(void) { raise(SIGUSR1); }

KEEP void signal_stack(void) {
    enum { kSize = 1 << 20 };
    stack_t stack = {.ss_sp = memset(malloc(kSize), 1, kSize), .ss_size = kSize};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    descend(5, raise_signal);
}

enum { kFibers = 16, kFiberSize = 256 << 10 };
static ucontext_t scheduler, contexts[kFibers];
static int running;

KEEP void work_and_yield(void) {
    for (;;) {
        work();
        swapcontext(&contexts[running], &scheduler);
    }
}

KEEP void fiber(void) { descend(10, work_and_yield); }
KEEP void fiber_with_buffer(void) { below_buffer(fiber); }

// The stacks lie side by side in one mapping.
static void run_fibers(void (*body)(void), int is_touched) {
    char* memory = mmap(NULL, kFibers * kFiberSize, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (is_touched) memset(memory, 1, kFibers * kFiberSize);
    for (int i = 0; i < kFibers; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = memory + i * kFiberSize, .ss_size = kFiberSize};
        makecontext(&contexts[i], body, 0);
    }
    do {
        for (running = 0; running < kFibers; running++) swapcontext(&scheduler, &contexts[running]);
    } while (goes_on());
}

KEEP void fibers(void) { run_fibers(fiber, 1); }
KEEP void fibers_with_buffers(void) { run_fibers(fiber_with_buffer, 0); }

KEEP void* run_fibers_in_thread(void* unused) {
    fibers();
    return unused;
}

KEEP void thread_of_fibers(void) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_setattr_default_np(&small);
    in_thread(run_fibers_in_thread);
}

int main(int argc, char** argv) {
    until = wall_now() + (argc > 2 ? atof(argv[2]) : 0);
    CASE(deep);
    CASE(deep_naps);
    CASE(deep_thread);
    CASE(untouched_buffer);
    CASE(unreadable_page);
    CASE(signal_stack);
    CASE(fibers);
    CASE(fibers_with_buffers);
    CASE(thread_of_fibers);
    return 2;
}
