// Threads that each wait in one way, for as long as the file "hold" exists.
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "spin.h"

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t unheld = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static int pipe_ends[2], socket_ends[2];
static pthread_t first;
static char byte;

#define WAY(name, call)                    \
    KEEP static void* name(void* unused) { \
        for (;;) (void)!call;              \
        return unused;                     \
    }
WAY(waits_for_lock, pthread_mutex_lock(&held))
WAY(sleeps, sleep(1000))
WAY(reads_pipe, read(pipe_ends[0], &byte, 1))
WAY(reads_socket, read(socket_ends[0], &byte, 1))
WAY(polls, poll(&(struct pollfd){pipe_ends[0], POLLIN}, 1, -1))
WAY(waits_for_child, wait(NULL))
WAY(joins, pthread_join(first, NULL))
WAY(waits_for_condition, (pthread_mutex_lock(&unheld), pthread_cond_wait(&never, &unheld)))

int main(void) {
    if (pipe(pipe_ends) != 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, socket_ends) != 0) return 1;
    if (fork() == 0) {
        close(pipe_ends[1]);
        return (int)read(pipe_ends[0], &byte, 1);
    }
    pthread_mutex_lock(&held);
    pthread_create(&first, NULL, waits_for_lock, NULL);
    void* (*others[])(void*) = {sleeps,          reads_pipe, reads_socket,       polls,
                                waits_for_child, joins,      waits_for_condition};
    for (unsigned i = 0; i < sizeof others / sizeof *others; i++)
        pthread_create(&(pthread_t){0}, NULL, others[i], NULL);
    while (is_held("hold")) usleep(10000);
    return 0;
}
