// Prints its pid and its parent's, and then the number of each signal that it gets, until its input
// ends. With the argument "apart" it first makes a process group of its own.
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

int main(int argc, char** argv) {
    (void)argv;
    if (argc > 1) setpgid(0, 0);
    sigset_t all;
    sigfillset(&all);
    // An engine may sample with this one.
    sigdelset(&all, SIGURG);
    sigprocmask(SIG_BLOCK, &all, NULL);
    struct pollfd ready[] = {{signalfd(-1, &all, 0), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    dprintf(STDOUT_FILENO, "%d %d\n", getpid(), getppid());
    while (poll(ready, 2, -1) < 0 || ready[0].revents != 0) {
        struct signalfd_siginfo info;
        if (read(ready[0].fd, &info, sizeof info) != sizeof info) return 1;
        if (info.ssi_code == SI_QUEUE) {
            dprintf(STDOUT_FILENO, "%u with %d\n", info.ssi_signo, info.ssi_int);
        } else {
            dprintf(STDOUT_FILENO, "%u\n", info.ssi_signo);
        }
    }
    return 0;
}
