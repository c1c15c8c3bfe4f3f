// Uses CPU time in ways that a sampler easily misses. Each case goes on for the seconds in its
// second argument and while it is held, and then prints the CPU time of its parts and of the whole
// process.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include "cases.h"

static double seconds;
// Shared with forked children.
static double* task_time;
static double main_time;

static double process_now(void) {
    struct timespec t;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

static int goes_on(void) { return main_time + *task_time < seconds || is_held("hold"); }

// Unlike spin(), this makes no system call. A million steps take about a third of a millisecond.
#define STEPS(count) \
    for (long i = 0; i < (count); i++) __asm__ volatile("")

#define TIMED(sum, work)            \
    do {                            \
        double start = cpu_now();   \
        work;                       \
        (sum) += cpu_now() - start; \
    } while (0)

KEEP void main_work(long steps) { STEPS(steps); }
KEEP void task_work(long steps) { STEPS(steps); }

KEEP void* task(void* steps) {
    TIMED(*task_time, task_work((long)steps));
    return NULL;
}

KEEP void read_random(int file) {
    static char buffer[1 << 18];
    CHECK(read(file, buffer, sizeof buffer) > 0);
}

static void short_calls(void) {
    int file = open("/dev/urandom", O_RDONLY);
    while (goes_on()) {
        TIMED(*task_time, read_random(file));
        TIMED(main_time, main_work(random() % 2000000));
    }
}

KEEP void fill_pages(size_t size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
    CHECK(munmap(mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0), size) == 0);
}

static void long_calls(void) {
    while (goes_on()) {
        TIMED(*task_time, fill_pages((size_t)768 << 20));
        TIMED(main_time, main_work(200000000));
    }
}

static void run_thread(long steps) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, task, (void*)steps) == 0);
    pthread_join(thread, NULL);
}

static void short_threads(void) {
    while (goes_on()) {
        run_thread(random() % 2000000);
        TIMED(main_time, main_work(random() % 2000000));
    }
}

static void short_processes(void) {
    while (goes_on()) {
        long steps = random() % 2000000;
        pid_t child = fork();
        if (child == 0) task((void*)steps), _exit(0);
        expect_success(child);
        TIMED(main_time, main_work(random() % 2000000));
    }
}

// The main thread does all the work: first alone, and then in pieces between empty threads.
static void parent_of_threads(void) {
    while (main_time < seconds / 2) TIMED(main_time, main_work(1000000));
    double in_pieces = 0;
    while (in_pieces < seconds / 2) {
        run_thread(0);
        TIMED(in_pieces, task_work(random() % 1000000));
    }
    *task_time = in_pieces;
}

KEEP void* one_of_many(void* sums) {
    unsigned seed = (unsigned)(size_t)sums;
    for (double* sum = sums; sum[0] + sum[1] < seconds / 100;) {
        TIMED(sum[0], main_work(rand_r(&seed) % 6000000));
        TIMED(sum[1], task_work(rand_r(&seed) % 2000000));
    }
    return NULL;
}

static void busy_threads(void) {
    enum { kCount = 100 };
    static double sums[kCount][2];
    pthread_t threads[kCount];
    for (int i = 0; i < kCount; i++)
        CHECK(pthread_create(&threads[i], NULL, one_of_many, sums[i]) == 0);
    for (int i = 0; i < kCount; i++) {
        pthread_join(threads[i], NULL);
        main_time += sums[i][0];
        *task_time += sums[i][1];
    }
}

// It wakes at the start of every millisecond, as a game or a control loop does.
static void in_step(void) {
    while (goes_on()) {
        struct timespec next;
        clock_gettime(CLOCK_MONOTONIC, &next);
        next.tv_nsec = next.tv_nsec / 1000000 * 1000000 + 999999;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
        TIMED(*task_time, task_work(600000));
        TIMED(main_time, main_work(600000));
    }
}

KEEP void nap_often(void) {
    for (int i = 0; i < 300; i++) usleep(100);
}

// Its naps are so short that the profiler's own interrupts can end them.
static void naps(void) {
    while (goes_on()) {
        TIMED(*task_time, nap_often());
        TIMED(main_time, main_work(30000000));
    }
}

static int there[2], back[2];

KEEP void* echo(void* unused) {
    char byte;
    while (read(there[0], &byte, 1) == 1) CHECK(write(back[1], &byte, 1) == 1);
    return unused;
}

// Two threads that spend most of their time in switching to each other.
static void switches(void) {
    pthread_t thread;
    CHECK(pipe(there) == 0 && pipe(back) == 0 && pthread_create(&thread, NULL, echo, NULL) == 0);
    for (char byte = 0; goes_on(); main_time = cpu_now()) {
        for (int i = 0; i < 100; i++)
            CHECK(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
    }
    close(there[1]);
    pthread_join(thread, NULL);
}

KEEP void descend(int depth) {
    volatile char frame[1000];
    frame[0] = 0;
    if (depth > 0) return descend(depth - 1), (void)frame[0];
    task_work(random() % 6000000);
}
KEEP void left(void) { descend(200); }
KEEP void right(void) { descend(200); }

// Two callers enter one recursion of 200 KB, so only the whole stack tells them apart.
static void deep(void) {
    puts("ready");
    fflush(stdout);
    while (goes_on()) {
        TIMED(main_time, left());
        TIMED(*task_time, right());
    }
}

#if defined(__x86_64__)
// Keeps its caller's stack pointer only in the word below its own, as OpenSSL's hashes do.
void in_red_zone(long steps);
__asm__(
    ".text; .globl in_red_zone; .type in_red_zone, @function; in_red_zone: .cfi_startproc\n"
    "  movq %rsp, %r11; .cfi_def_cfa_register %r11\n"
    "  andq $-128, %rsp; subq $128, %rsp; movq %r11, -8(%rsp)\n"
    // DW_CFA_def_cfa_expression: DW_OP_breg7 -8, DW_OP_deref, DW_OP_plus_uconst 8
    "  .cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n"
    "  xorl %r11d, %r11d\n"
    "1: subq $1, %rdi; jg 1b\n"
    "  movq -8(%rsp), %rsp; .cfi_def_cfa %rsp, 8\n"
    "  ret; .cfi_endproc; .size in_red_zone, . - in_red_zone");

KEEP void red_zone(void) {
    while (goes_on()) TIMED(*task_time, in_red_zone(3000000));
}
#endif

static int run_case(int argc, char** argv) {
    CASE(short_calls);
    CASE(long_calls);
    CASE(short_threads);
    CASE(short_processes);
    CASE(parent_of_threads);
    CASE(busy_threads);
    CASE(switches);
    CASE(in_step);
    CASE(naps);
    CASE(deep);
#if defined(__x86_64__)
    CASE(red_zone);
#endif
    return 2;
}

int main(int argc, char** argv) {
    seconds = argc > 2 ? atof(argv[2]) : 0;
    task_time =
        mmap(NULL, sizeof *task_time, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int status = run_case(argc, argv);
    printf("main %f task %f process %f\n", main_time, *task_time, process_now());
    return status;
}
