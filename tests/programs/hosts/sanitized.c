// A correct program with a thread and a child, for the sanitizers and Valgrind to find nothing in.
#include <pthread.h>
#include <stdlib.h>

#include "../cases.h"
#include "../sampled.h"

// With options of its own, a program overrides those of any library.
const char* __asan_default_options(void) { return "detect_leaks=1"; }

KEEP void* work(void* unused) {
    void* volatile block = malloc(1 << 22);
    spin_through_ticks(0.05);
    free(block);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    work(NULL);
    pthread_join(thread, NULL);
    return system("true");
}
