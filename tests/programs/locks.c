// Three threads wait for one lock in turn, sleep and work, and print where their wall time went by
// their own clocks. Usage: locks [SECONDS=2] [MICROSECONDS=2000], the length of the short waits.
// Each thread takes at least ten turns. The CPU time of work() goes to standard error.
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>

#include "cases.h"

enum { kLock, kHold, kNap, kWork, kPoll, kWorkOnCpu, kKinds };
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static double end, unit;

KEEP void wait_for_lock(void) { pthread_mutex_lock(&mutex); }
KEEP void hold_lock(void) { CHECK(usleep((useconds_t)(unit * 3e6)) == 0); }
KEEP void nap(void) { CHECK(usleep((useconds_t)(unit * 1e6)) == 0); }
KEEP void work(void) {
    for (double until = cpu_now() + unit / 2; cpu_now() < until;) {
        for (int i = 0; i < 20000; i++) __asm__ volatile("");
    }
}
// It never retries, and its time-out would start again with each stop.
KEEP void wait_in_epoll(double seconds) {
    struct epoll_event event;
    CHECK(epoll_wait(epoll_create1(0), &event, 1, (int)(seconds * 1000)) == 0);
}

#define TIMED(kind, call)                  \
    do {                                   \
        double start = wall_now();         \
        call;                              \
        spent[kind] += wall_now() - start; \
    } while (0)

KEEP void* contend(void* argument) {
    double* spent = argument;
    for (int turn = 0; turn < 10 || wall_now() < end; turn++) {
        TIMED(kLock, wait_for_lock());
        TIMED(kHold, hold_lock());
        pthread_mutex_unlock(&mutex);
        TIMED(kNap, nap());
        double before = cpu_now();
        TIMED(kWork, work());
        spent[kWorkOnCpu] += cpu_now() - before;
    }
    return NULL;
}

int main(int argc, char** argv) {
    double seconds = argc > 1 ? atof(argv[1]) : 2;
    unit = (argc > 2 ? atof(argv[2]) : 2000) / 1e6;
    end = wall_now() + seconds;
    pthread_t threads[3];
    double times[3][kKinds] = {{0}};
    double spent[kKinds] = {0};
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, contend, times[i]);
    TIMED(kPoll, wait_in_epoll(seconds));
    for (int i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
        for (int kind = 0; kind < kKinds; kind++) spent[kind] += times[i][kind];
    }
    printf("wait_for_lock %f hold_lock %f nap %f work %f wait_in_epoll %f\n", spent[kLock],
           spent[kHold], spent[kNap], spent[kWork], spent[kPoll]);
    fprintf(stderr, "work on a CPU: %f\n", spent[kWorkOnCpu]);
    return 0;
}
