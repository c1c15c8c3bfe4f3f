// Usage: embedding label|cost|memory perf|signal
//   label    prints the time that setting a label takes
//   cost     preloaded: prints the share of its time that a busy thread loses to samples
//   memory   100 threads with labels take a million samples; prints the peak resident size
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sonde/sonde.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kThreads = 100, kSamples = 1000000 };

static sonde_options options;
static atomic_int is_done;

static void start(void) {
    if (sonde_start(&options) != SONDE_OK) exit(fprintf(stderr, "%s\n", sonde_last_error()) > 0);
}

static void label(void) {
    const char* routes[] = {"/api/v1/cart", "/api/v1/search/suggest"};
    enum { kRounds = 200000 };
    start();
    sonde_set_label("tenant", "one");
    double best = 1e9;
    for (int run = 0; run < 50; run++) {
        uint64_t begin = sonde_now();
        for (int i = 0; i < kRounds; i++) sonde_set_label("route", routes[i & 1]);
        double each = (double)(sonde_now() - begin) / kRounds;
        if (each < best) best = each;
    }
    printf("label_ns %.2f\n", best);
}

// The share of 0.1 s, in percent, that goes to gaps of 1 to 200 us. Longer ones are other programs.
__attribute__((noinline)) static double stolen(int depth) {
    volatile char pad[256] = {0};
    if (depth > 1) return stolen(depth - 1) + pad[0];
    uint64_t lost = 0;
    for (uint64_t last = sonde_now(), end = last + 100000000; last < end;) {
        uint64_t now = sonde_now();
        if (now - last > 1000 && now - last < 200000) lost += now - last;
        last = now;
    }
    return (double)lost / 1e6;
}

static int ascending(const void* a, const void* b) {
    return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

// The system's own interruptions take far more than the samples, and drift, so spells with and
// without take turns.
static void cost(void) {
    enum { kPairs = 201 };
    double extra[kPairs];
    for (int i = 0; i < kPairs; i++) {
        if (sonde_pause() != SONDE_OK) exit(1);
        extra[i] = -stolen(60);
        sonde_resume();
        stolen(60);  // The first sample after a pause comes late with perf, and finds cold tables.
        extra[i] += stolen(60);
    }
    qsort(extra, kPairs, sizeof *extra, ascending);
    printf("extra_pct %.4f\n", extra[kPairs / 2]);
}

enum { kSamplingSignal = 33 };

// A CPU timer gives one sample a tick, so a million would take most of an hour. Instead each thread
// catches one of the timer's signals, and sends itself copies.
static int catch_signal(siginfo_t* info) {
    // The C library's functions refuse this signal.
    unsigned long set = 1UL << (kSamplingSignal - 1);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &set, NULL, sizeof set);
    while (!is_done && syscall(SYS_rt_sigtimedwait, &set, info, &(struct timespec){0, 0},
                               sizeof set) != kSamplingSignal) {
    }
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &set, NULL, sizeof set);
    return !is_done;
}

// The path down depends on `turns`, so that stacks keep differing.
__attribute__((noinline)) static int descend(int left, unsigned turns, const siginfo_t* info) {
    if (left > 0)
        return turns & 1 ? descend(left - 1, turns >> 1, info) * 3
                         : descend(left - 1, turns >> 1, info) ^ 5;
    for (int i = 0; i < 100000; i++) __asm__ volatile("");
    return info ? (int)syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), kSamplingSignal, info)
                : 0;
}

static void* work(void* number) {
    siginfo_t info;
    int replays = options.engine == SONDE_ENGINE_SIGNAL && sonde_register_thread() == SONDE_OK &&
                  catch_signal(&info);
    unsigned seed = (unsigned)(size_t)number;
    for (volatile int sum = 0; !is_done;) {
        char text[32];
        snprintf(text, sizeof text, "/route/%d", rand_r(&seed) % 20);
        sonde_set_label("route", text);
        for (int i = 0; i < 20; i++)
            sum += descend(30, (unsigned)rand_r(&seed) % 256, replays ? &info : NULL);
        usleep(100000);
    }
    return NULL;
}

static double peak_mb(void) {
    char line[256];
    double kilobytes = 0;
    FILE* status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %lf", &kilobytes);
    fclose(status);
    return kilobytes * 1024 / 1e6;
}

static void memory(void) {
    pthread_t threads[kThreads];
    options.output = "rotated-%p-%n.pb.gz";
    options.rotate_seconds = 1;
    options.max_files = 3;
    options.rate = options.engine == SONDE_ENGINE_PERF ? 10000 : 99;
    start();
    for (size_t i = 0; i < kThreads; i++) pthread_create(&threads[i], NULL, work, (void*)i);
    sonde_stats stats = {0};
    for (int quarter = 1; quarter <= 4; quarter++) {
        while (sonde_get_stats(&stats, sizeof stats) == SONDE_OK &&
               stats.samples < kSamples / 4u * quarter)
            sleep(1);
        printf("quarter%d_mb %.2f\n", quarter, peak_mb());
    }
    is_done = 1;
    for (int i = 0; i < kThreads; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char** argv) {
    if (argc < 3) return 2;
    options = sonde_default_options();
    options.engine = strcmp(argv[2], "perf") == 0 ? SONDE_ENGINE_PERF : SONDE_ENGINE_SIGNAL;
    if (strcmp(argv[1], "label") == 0) label();
    if (strcmp(argv[1], "cost") == 0) cost();
    if (strcmp(argv[1], "memory") == 0) memory();
    return sonde_stop() != SONDE_OK;
}
