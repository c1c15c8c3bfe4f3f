// A correct program with a thread and a child, for the sanitizers and Valgrind to find nothing in.
#include <pthread.h>
#include <stdlib.h>

#include "spin.h"

// With options of its own, a program overrides those of any library.
const char* __asan_default_options(void) { return "detect_leaks=1"; }

KEEP void* work(void* unused) {
    void* volatile block = malloc(1 << 22);
    for (int i = 0; i < 200000000; i++) __asm__ volatile("");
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
