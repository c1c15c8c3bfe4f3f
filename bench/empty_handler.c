// The least that sampling by signals can cost: preloaded, it sends the main thread signals whose
// handler does nothing. EMPTY_RATE is their rate, and EMPTY_CLOCK is "cpu" or "wall".
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void ignore(int signal, siginfo_t* info, void* context) {
    (void)signal, (void)info, (void)context;
}

__attribute__((constructor)) static void start(void) {
    struct sigaction action = {.sa_sigaction = ignore, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event._sigev_un._tid = gettid();
    long period = 1000000000 / atol(getenv("EMPTY_RATE"));
    struct itimerspec times = {{0, period}, {0, period}};
    clockid_t clock =
        strcmp(getenv("EMPTY_CLOCK"), "cpu") == 0 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
    timer_t timer;
    if (sigaction(SIGPROF, &action, NULL) || timer_create(clock, &event, &timer) ||
        timer_settime(timer, 0, &times, NULL))
        abort();
}
