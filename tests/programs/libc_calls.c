// Spends its time in and below the C library: in memcpy, in a callback of qsort and in a signal
// handler. All that runs on a second thread, for as long as the file "hold" exists.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

char source[1 << 16], target[1 << 16];
static volatile size_t size = sizeof source;

KEEP static void copies(void) {
    for (int i = 0; i < 1000; i++) memcpy(target, source, size);
}

KEEP static int compares(const void* a, const void* b) {
    for (int i = 0; i < 10000; i++) __asm__ volatile("");
    return *(const int*)a - *(const int*)b;
}

KEEP static void sorts(void) {
    int numbers[32];
    for (int i = 0; i < 32; i++) numbers[i] = i * 7 % 32;
    qsort(numbers, 32, sizeof numbers[0], compares);
}

KEEP static void handles(int number) {
    for (int i = 0; i < 1000000; i++) __asm__ volatile("" : : "r"(number));
}

KEEP static void raises(void) { raise(SIGUSR1); }

KEEP static void* works(void* unused) {
    do {
        copies();
        sorts();
        raises();
    } while (is_held("hold"));
    return unused;
}

int main(void) {
    pthread_t thread;
    signal(SIGUSR1, handles);
    pthread_create(&thread, NULL, works, NULL);
    do copies();
    while (is_held("hold"));
    return pthread_join(thread, NULL);
}
