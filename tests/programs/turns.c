// Two processes take turns through pipes, ROUNDS times. Then the first sleeps for NAP seconds, and
// reads MEGABYTES of random bytes, which is work for the kernel. It prints the seconds in nap().
// Usage: turns ROUNDS [NAP=0] [MEGABYTES=0]
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone, no_icf))

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

KEEP void think(void) {
    for (volatile int i = 0; i < 10000; i++) {
    }
}

KEEP double nap(double seconds) {
    double start = seconds_now();
    usleep((useconds_t)(seconds * 1e6));
    return seconds_now() - start;
}

KEEP void draw(long megabytes) {
    static char bytes[1 << 20];
    int source = open("/dev/urandom", O_RDONLY);
    for (long left = megabytes << 20; left > 0;) {
        ssize_t size = read(source, bytes, sizeof bytes);
        if (size <= 0) exit(1);
        left -= size;
    }
}

int main(int argc, char** argv) {
    int there[2], back[2];
    char token = 0;
    if (argc < 2 || pipe(there) != 0 || pipe(back) != 0) return 1;
    if (fork() == 0) {
        close(there[1]);
        while (read(there[0], &token, 1) == 1 && write(back[1], &token, 1) == 1) {
        }
        return 0;
    }
    for (long round = atol(argv[1]); round > 0; round--) {
        think();
        if (write(there[1], &token, 1) != 1 || read(back[0], &token, 1) != 1) return 1;
    }
    close(there[1]);
    wait(NULL);
    printf("%f\n", nap(argc > 2 ? atof(argv[2]) : 0));
    draw(argc > 3 ? atol(argv[3]) : 0);
    return 0;
}
