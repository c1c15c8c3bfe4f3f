// Hosts that use up their limits on tasks and on locked memory.
#include "host.h"

#include <pthread.h>
#include <sys/mman.h>

static void* sleep_for_good(void* unused) {
    for (;;) pause();
    return unused;
}

// Under a limit of three tasks, these two take all that the limit leaves.
KEEP void starts_two_threads(void) {
    pthread_t thread;
    before();
    for (int i = 0; i < 2; i++) CHECK(pthread_create(&thread, NULL, sleep_for_good, NULL) == 0);
}

KEEP void forks_twice(void) {
    before();
    pid_t first = fork();
    if (first == 0) _exit(0);
    pid_t second = fork();
    if (second == 0) _exit(0);
    expect_success(first);
    expect_success(second);
}

// msync refuses to invalidate memory that is locked.
static int is_locked(void* address) {
    void* page = (char*)address - (size_t)address % (size_t)getpagesize();
    return msync(page, 1, MS_INVALIDATE) == -1 && errno == EBUSY;
}

KEEP void locks_all_memory(void) {
    void* early = malloc(100);
    before();
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    void* late = malloc(1 << 20);
    CHECK(late && is_locked(late) && is_locked(early) && is_locked(&early) && is_locked(&words));
    confined();
}

int run_limits_case(int argc, char** argv) {
    CASE(starts_two_threads);
    CASE(forks_twice);
    CASE(locks_all_memory);
    return 2;
}
