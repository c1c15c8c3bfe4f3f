// Usage: threads phases | short
//   phases   1.5 s in serial() on one thread, then 1.5 s in all in parallel() on four
//   short    300 threads of 1 ms, one after another
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>

#include "spin.h"

KEEP void serial(void) { spin(1.5); }

KEEP void* parallel(void* unused) {
    pthread_setname_np(pthread_self(), "worker");
    spin(1.5 / 4);
    return unused;
}

KEEP void* brief(void* unused) {
    spin(0.001);
    return unused;
}

int main(int argc, char** argv) {
    pthread_t threads[4];
    if (argc > 1 && !strcmp(argv[1], "phases")) {
        serial();
        for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, parallel, NULL);
        pthread_exit(NULL);  // The process goes on without its main thread.
    }
    for (int i = 0; i < 300; i++) {
        pthread_create(&threads[0], NULL, brief, NULL);
        pthread_join(threads[0], NULL);
    }
    return 0;
}
