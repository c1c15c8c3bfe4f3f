// Starts short threads or processes one after another, and does as much work itself between them.
// It prints the CPU time of both kinds of work.
// Usage: short_tasks threads|processes COUNT MICROSECONDS
#include <pthread.h>
#include <sys/mman.h>

#include "../tests/programs/cases.h"

static long steps = 20000000;
// Shared with the children.
static double* task_seconds;

KEEP void main_work(void) {
    for (long i = 0; i < steps; i++) __asm__ volatile("");
}

KEEP void task_work(void) {
    for (long i = 0; i < steps; i++) __asm__ volatile("");
}

static double seconds_of(void (*work)(void)) {
    double start = cpu_now();
    work();
    return cpu_now() - start;
}

static void* task(void* unused) {
    *task_seconds += seconds_of(task_work);
    return unused;
}

int main(int argc, char** argv) {
    CHECK(argc == 4);
    task_seconds = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    double main_seconds = seconds_of(main_work);
    steps = (long)((double)steps / main_seconds * atof(argv[3]) / 1e6);
    for (int left = atoi(argv[2]); left > 0; left--) {
        if (strcmp(argv[1], "threads") == 0) {
            pthread_t thread;
            CHECK(pthread_create(&thread, NULL, task, NULL) == 0);
            pthread_join(thread, NULL);
        } else {
            pid_t child = fork();
            if (child == 0) task(NULL), _exit(0);
            expect_success(child);
        }
        main_seconds += seconds_of(main_work);
    }
    printf("task_work_seconds %f main_work_seconds %f\n", *task_seconds, main_seconds);
    return 0;
}
