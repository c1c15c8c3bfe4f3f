// Uses libsonde's API. Usage: embedded CASE auto|perf|signal [OUTPUT]
#define _GNU_SOURCE
#include <dirent.h>

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sonde/sonde.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

#include "../cases.h"
#include "../sampled.h"

#define OK(call) CHECK((call) == SONDE_OK || !fprintf(stderr, "%s\n", sonde_last_error()))

static sonde_options options;
static pthread_barrier_t gate;
static atomic_int is_done;

// With 0 seconds, each of these runs for a phase.
KEEP void cart(double seconds) { seconds > 0 ? spin(seconds) : run_phase(); }
KEEP void search(double seconds) { seconds > 0 ? spin(seconds) : run_phase(); }
KEEP void unlabelled(double seconds) { seconds > 0 ? spin(seconds) : run_phase(); }

static sonde_stats stats(void) {
    sonde_stats now;
    OK(sonde_get_stats(&now, sizeof now));
    return now;
}

static void run_threads(int count, void* (*body)(void*), void* argument) {
    pthread_t threads[64];
    for (int i = 0; i < count; i++) CHECK(pthread_create(&threads[i], NULL, body, argument) == 0);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

static void* serve(void* tenant) {
    OK(sonde_set_label("tenant", tenant));
    // The last request is sure to have samples.
    for (int left = 19; left >= 0; left--) {
        uint64_t start = sonde_now();
        OK(sonde_set_label("route", "/cart"));
        cart(left > 0 ? 0.0031 : 0);
        OK(sonde_set_label("route", "/search?q=\"\xc3\xa9\"\n"));
        search(left > 0 ? 0.0017 : 0);
        OK(sonde_mark("request", "two routes", start));
        OK(sonde_set_label("route", NULL));
        unlabelled(left > 0 ? 0.0013 : 0);
    }
    return NULL;
}

KEEP void labels(void) {
    options.rate = 250;
    options.labels = "service=shop, tenant=nobody";
    OK(sonde_start(&options));
    OK(sonde_mark("ready", NULL, 0));
    run_threads(1, serve, "a");
    run_threads(1, serve, "b");
    OK(sonde_stop());
}

KEEP void fast_labels(void) {
    OK(sonde_start(&options));
    // Each batch overwrites the history of labels many times.
    while (stats().engine == SONDE_ENGINE_PERF) {
        for (int change = 0; change < 5000; change++) {
            OK(sonde_set_label("route", "/cart"));
            for (int i = 0; i < 20000; i++) __asm__ volatile("");
        }
    }
    cart(0);
    printf("%u %s\n", stats().engine, stats().engine_reason);
    OK(sonde_stop());
}

KEEP void slow(void) { run_phase(); }
KEEP void paused(void) { spin_through_ticks(0.05); }
KEEP void fast(void) { run_phase(); }

static void* go_through_phases(void* name) {
    void (*phases[])(void) = {slow, paused, fast};
    pthread_setname_np(pthread_self(), name);
    for (int i = 0; i < 3; i++) {
        pthread_barrier_wait(&gate);
        phases[i]();
        pthread_barrier_wait(&gate);
    }
    return NULL;
}

KEEP void rates(void) {
    pthread_t early, late;
    pthread_barrier_init(&gate, NULL, 3);
    pthread_create(&early, NULL, go_through_phases, "early");
    options.rate = 50;
    OK(sonde_start(&options));
    pthread_create(&late, NULL, go_through_phases, "late");
    for (int i = 0; i < 3; i++) {
        if (i == 1) OK(sonde_pause());
        if (i == 2) OK(sonde_set_rate(160));
        if (i == 2) OK(sonde_resume());
        CHECK(stats().paused == (i == 1));
        pthread_barrier_wait(&gate);
        pthread_barrier_wait(&gate);
    }
    pthread_join(early, NULL);
    pthread_join(late, NULL);
    // So that no sample comes between the count and the stop.
    OK(sonde_pause());
    sonde_stats end = stats();
    printf("%g %llu %llu\n", end.rate, (unsigned long long)end.samples,
           (unsigned long long)end.sampled_ns);
    OK(sonde_stop());
}

static int save(void* path, const void* data, size_t size) {
    FILE* file = fopen(path, "w");
    return !file || fwrite(data, 1, size, file) != size || fclose(file);
}

KEEP void dumps(void) {
    options.output = NULL;
    options.rate = 250;
    OK(sonde_start(&options));
    cart(0);
    OK(sonde_write_file("first.json.gz", 0));
    CHECK(sonde_write_file("no/such/folder.json", SONDE_WRITE_RESET) == SONDE_ERROR_OUTPUT);
    CHECK(sonde_write_callback("json", 0, save, "no/such/folder") == SONDE_ERROR_OUTPUT);
    struct rlimit limit, small = {100, RLIM_INFINITY};
    OK(sonde_pause());
    CHECK(getrlimit(RLIMIT_FSIZE, &limit) == 0 && setrlimit(RLIMIT_FSIZE, &small) == 0);
    CHECK(sonde_write_file("large.json", 0) == SONDE_ERROR_OUTPUT &&
          setrlimit(RLIMIT_FSIZE, &limit) == 0);
    OK(sonde_resume());
    OK(sonde_write_file("first.sonde", 0));
    OK(sonde_write_callback("pb.gz", SONDE_WRITE_RESET, save, "first.pb.gz"));
    search(0);
    OK(sonde_write_file("second.json.gz", 0));
    OK(sonde_stop());
}

KEEP void* request(void* unused) {
    spin(0.002);
    return unused;
}

// Serves requests for a phase, and prints why perf is not in use.
KEEP void thread_per_request(void) {
    OK(sonde_start(&options));
    for (int i = 0; i < phase_seconds() / 0.002; i++) run_threads(1, request, NULL);
    while (stats().samples < 20) {
        for (int i = 0; i < 20; i++) run_threads(1, request, NULL);
    }
    printf("%s\n", stats().engine_reason);
    OK(sonde_stop());
}

KEEP void* rare_request(void* unused) {
    spin(0.008);
    usleep(1100000);
    return unused;
}

// Seven a second, each of which lives for over a second.
KEEP void slow_requests(void) {
    OK(sonde_start(&options));
    while (stats().engine == SONDE_ENGINE_PERF || stats().samples < 5) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, rare_request, NULL) == 0 &&
              pthread_detach(thread) == 0);
        usleep(140000);
    }
}

static long count_entries(const char* path) {
    long count = 0;
    DIR* folder = opendir(path);
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static long count_lines(const char* path) {
    long count = 0;
    FILE* file = fopen(path, "r");
    for (int c; file && (c = fgetc(file)) != EOF;) count += c == '\n';
    if (file) fclose(file);
    return count;
}

// Pages of files come and go as the kernel likes, so they are left out.
static long private_pages(void) {
    long pages = 0, of_files = 0;
    FILE* file = fopen("/proc/self/statm", "r");
    CHECK(fscanf(file, "%*d %ld %ld", &pages, &of_files) == 2);
    fclose(file);
    return pages - of_files;
}

static void* keep_busy(void* unused) {
    sonde_register_thread();
    while (!is_done) cart(0.0002), usleep(100);
    return unused;
}

// Returns how many pages the process has grown by in the stretch in which it grew least. A leak
// shows in every stretch. What is touched for the first time, such as the ring of samples or a
// library's unwind tables, shows only in some.
static long restart(int stretches, int length) {
    pthread_t busy;
    pthread_create(&busy, NULL, keep_busy, NULL);
    options.output = NULL;
    options.rate = 1000;
    long before[4] = {0};
    long least_growth = 1 << 30;
    for (int stretch = 0; stretch < stretches; stretch++) {
        long resident = private_pages();
        for (int i = 0; i < length; i++) {
            OK(sonde_start(&options));
            search(0.0005);
            OK(sonde_stop());
        }
        if (private_pages() - resident < least_growth) least_growth = private_pages() - resident;
        long now[4] = {count_entries("/proc/self/fd"), count_entries("/proc/self/task"),
                       count_lines("/proc/self/timers"), count_lines("/proc/self/maps")};
        if (stretch == 0) memcpy(before, now, sizeof now);
        CHECK(now[0] == before[0] && now[1] == before[1] && now[2] == 0 && now[3] <= before[3] + 4);
    }
    spin_through_ticks(0.02);
    is_done = 1;
    pthread_join(busy, NULL);
    return least_growth;
}

KEEP void restarts(void) { restart(2, 100); }
KEEP void measures_restarts(void) { printf("%ld\n", restart(5, 400)); }

static int ignore(void* unused, const void* data, size_t size) { return unused || !data || !size; }

static void* keep_dumping(void* unused) {
    while (!is_done) OK(sonde_write_callback("pb.gz", 0, ignore, NULL));
    return unused;
}

KEEP void forks_during_dumps(void) {
    pthread_t dumper;
    OK(sonde_start(&options));
    cart(0);
    pthread_create(&dumper, NULL, keep_dumping, NULL);
    for (int i = 0; i < 25; i++) {
        cart(0.003);
        pid_t child = fork();
        if (child == 0) {
            CHECK(sonde_pause() == SONDE_ERROR_STATE);
            options.output = NULL;
            OK(sonde_start(&options));
            search(0.003);
            OK(sonde_write_callback("json", 0, ignore, NULL));
            exit(0);
        }
        expect_success(child);
    }
    is_done = 1;
    pthread_join(dumper, NULL);
}

KEEP void pauses_for_exec(void) {
    OK(sonde_start(&options));
    cart(0);
    spin_through_ticks(0.03);
    printf("%llu\n", final_sample_count());
    fflush(stdout);
    CHECK(count_lines("/proc/self/timers") == 0);
    execlp("true", "true", NULL);
    CHECK(0);
}

KEEP void stops_for_unshare(void) {
    OK(sonde_start(&options));
    OK(sonde_stop());
    CHECK(unshare(CLONE_NEWUSER) == 0);
}

KEEP void in_fiber(void) {
    for (int i = 0; i < 50000000; i++) __asm__ volatile("");
}

KEEP void registers_for_fibers(void) {
    OK(sonde_register_thread());
    OK(sonde_start(&options));
    char* memory = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory, 4096, PROT_NONE) == 0);
    ucontext_t here, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){memory + 4096, 0, 512};
    fiber.uc_link = &here;
    for (uint64_t wanted = stats().samples + 5; stats().samples < wanted;) {
        makecontext(&fiber, in_fiber, 0);
        swapcontext(&here, &fiber);
    }
}

static void* idle(void* unused) {
    pause();
    return unused;
}

KEEP void crowd(void) {
    pthread_t thread;
    for (int i = 0; i < 40; i++) pthread_create(&thread, NULL, idle, NULL);
    sonde_status status = sonde_start(&options);
    printf("%s\n", status == SONDE_OK ? stats().engine_reason : sonde_last_error());
}

int main(int argc, char** argv) {
    options = sonde_default_options();
    if (argc > 2 && !strcmp(argv[2], "perf")) options.engine = SONDE_ENGINE_PERF;
    if (argc > 2 && !strcmp(argv[2], "signal")) options.engine = SONDE_ENGINE_SIGNAL;
    options.output = argc > 3 ? argv[3] : "profile.json.gz";
    CASE(labels);
    CASE(fast_labels);
    CASE(rates);
    CASE(dumps);
    CASE(thread_per_request);
    CASE(slow_requests);
    CASE(restarts);
    CASE(measures_restarts);
    CASE(forks_during_dumps);
    CASE(pauses_for_exec);
    CASE(stops_for_unshare);
    CASE(registers_for_fibers);
    CASE(crowd);
    return 2;
}
