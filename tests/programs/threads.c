// Usage: threads phases [SECONDS=1.5] | short
//   phases   SECONDS in serial() on one thread, then SECONDS in all in parallel() on four, which
//            go on while the file "hold" exists
//   short    300 threads of 1 ms, one after another
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

static double seconds;

KEEP void serial(void) { spin(seconds); }

KEEP void* parallel(void* unused) {
    pthread_setname_np(pthread_self(), "worker");
    spin(seconds / 4);
    spin_while_held("hold");
    return unused;
}

KEEP void* brief(void* unused) {
    spin(0.001);
    return unused;
}

int main(int argc, char** argv) {
    pthread_t threads[4];
    if (argc > 1 && !strcmp(argv[1], "phases")) {
        seconds = argc > 2 ? atof(argv[2]) : 1.5;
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
