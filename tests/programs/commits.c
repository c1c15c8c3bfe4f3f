// Three processes pass a turn around through pipes, and each syncs a file in its turn. Each prints
// the seconds that it has spent in commit().
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>

#include "spin.h"

enum { kProcesses = 3 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

KEEP static double commit(int file) {
    static const char kPage[4096];
    double start = now();
    if (pwrite(file, kPage, sizeof kPage, 0) < 0 || fdatasync(file) != 0) _exit(1);
    return now() - start;
}

static int take_turns(int file, int from, int to, double end) {
    double seconds = 0;
    for (char token, is_last = 0; !is_last && read(from, &token, 1) == 1;) {
        spin(0.0001);
        seconds += commit(file);
        is_last = now() > end;
        if (write(to, &token, 1) != 1) return 1;
    }
    return printf("%f\n", seconds) < 0;
}

int main(void) {
    int file = open("log", O_CREAT | O_WRONLY, 0600);
    int pipes[kProcesses][2];
    double end = now() + 3;
    for (int i = 0; i < kProcesses; i++) {
        if (pipe(pipes[i]) != 0) return 1;
    }
    for (int i = 0; i < kProcesses; i++) {
        if (fork() == 0) return take_turns(file, pipes[i][0], pipes[(i + 1) % kProcesses][1], end);
    }
    if (write(pipes[0][1], "", 1) != 1) return 1;
    while (wait(NULL) > 0) {
    }
    return 0;
}
