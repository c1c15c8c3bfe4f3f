// Programs that get in the way of a sampling signal and its handler. Usage: signal_host CASE
#define _GNU_SOURCE
#include <aio.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>

#include "../cases.h"
#include "../sampled.h"

KEEP void work(void) { spin_through_ticks(0.05); }

static sem_t has_run;
KEEP void callback(union sigval value) {
    CHECK(value.sival_int == 42);
    work();
    sem_post(&has_run);
}

KEEP void has_timer_thread(void) {
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD, .sigev_notify_function = callback, .sigev_value = {42}};
    struct itimerspec at_once = {.it_value.tv_nsec = 1};
    timer_t timer;
    CHECK(sem_init(&has_run, 0, 0) == 0 && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    work();
    CHECK(timer_settime(timer, 0, &at_once, NULL) == 0 && sem_wait(&has_run) == 0);
}

KEEP void reads_asynchronously(void) {
    static char letter;
    static struct aiocb request = {.aio_buf = &letter, .aio_nbytes = 1};
    request.aio_fildes = open("/dev/zero", O_RDONLY);
    CHECK(aio_read(&request) == 0);
    work();
}

KEEP void waits_with_open_mask(void) {
    unsigned long all = ~0UL;
    sigset_t none;
    sigemptyset(&none);
    struct timespec moment = {.tv_nsec = 1000000};
    struct epoll_event event;
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all) == 0);
    work();
    CHECK(ppoll(NULL, 0, &moment, &none) == 0);
    work();
    CHECK(pselect(0, NULL, NULL, NULL, &moment, &none) == 0);
    work();
    CHECK(epoll_pwait(epoll_create1(0), &event, 1, 1, &none) == 0);
    work();
    CHECK(syscall(SYS_ppoll, NULL, 0, &moment, &none, sizeof all) == 0);
}

KEEP void handler(int number) {
    (void)number;
    work();
}

KEEP void fills_handlers_mask(void) {
    struct sigaction action = {.sa_handler = handler}, seen;
    memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGUSR1, NULL, &seen) == 0);
    CHECK(seen.sa_mask.__val[0] >> 32 == 0xffffffff);
    raise(SIGUSR1);
}

KEEP void on_tick(int number) { (void)number; }

// Its timer falls due on every tick, so its signal comes together with each sample.
KEEP void is_signalled_on_ticks(void) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    event._sigev_un._tid = gettid();
    struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_SIGINFO};
    struct itimerspec often = {{.tv_nsec = 500000}, {.tv_nsec = 1}};
    timer_t timer;
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    CHECK(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &often, NULL) == 0);
    work();
    CHECK(timer_delete(timer) == 0);
}

KEEP void use_a_megabyte(int number) {
    volatile char room[1 << 20];
    for (size_t i = sizeof room; i > 0; i -= 1024) room[i - 1] = (char)number;
    work();
}

static pthread_barrier_t handler_is_set;

static void* take_signal(void* unused) {
    stack_t seen;
    pthread_barrier_wait(&handler_is_set);
    CHECK(sigaltstack(NULL, &seen) == 0 && seen.ss_flags == SS_DISABLE);
    raise(SIGUSR1);
    return unused;
}

KEEP void has_deep_handler(void) {
    struct sigaction action = {.sa_handler = use_a_megabyte, .sa_flags = SA_ONSTACK};
    pthread_t other;
    pthread_barrier_init(&handler_is_set, NULL, 2);
    CHECK(pthread_create(&other, NULL, take_signal, NULL) == 0);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    take_signal(NULL);
    pthread_join(other, NULL);
}

int main(int argc, char** argv) {
    CASE(has_timer_thread);
    CASE(reads_asynchronously);
    CASE(waits_with_open_mask);
    CASE(fills_handlers_mask);
    CASE(is_signalled_on_ticks);
    CASE(has_deep_handler);
    return 2;
}
