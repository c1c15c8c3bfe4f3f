// Preloaded, it gives a process a second thread, which makes glibc's allocator take its locks.
#include <pthread.h>
#include <unistd.h>

static void* rest(void* unused) { return pause(), unused; }

__attribute__((constructor)) static void begin(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, rest, NULL);
}
