// What whole processes do that breaks profilers. Usage: hostile_process CASE [ARGUMENT]
// Most cases compute in before(), do their worst, and compute in after().
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "../cases.h"
#include "../file_holds.h"
#include "../sampled.h"

// Longer than the library keeps samples to itself.
enum { kFlushWait = 700000 };

static const char* argument;

// Nothing asks the library for these samples, so they may still be pending at what comes next.
KEEP void last_moments(void) { spin_through_ticks(0.02); }
KEEP void before(void) { run_phase(), last_moments(); }
KEEP void during(void) { run_phase(); }
KEEP void after(void) { run_phase(); }
KEEP void in_worker(void) { spin_until_sampled(); }

static void set_all_signals(int how) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(how, &all, NULL);
}

KEEP void unblocks(void) {
    set_all_signals(SIG_UNBLOCK);
    after();
}

// The new program has no profiler, and so no handler.
KEEP void execs(void) {
    before();
    CHECK(execlp("no such program", "x", NULL) == -1 && errno == ENOENT);
    CHECK(execl("/", "x", NULL) == -1 && errno == EACCES);
    after();
    set_all_signals(SIG_BLOCK);
    spin_through_ticks(0.02);
    char* variables[] = {NULL};
    execle("/proc/self/exe", "again", "unblocks", NULL, variables);
    CHECK(0);
}

KEEP void vforks(void) {
    before();
    pid_t child = vfork();
    if (child == 0) execl("/no such program", "x", NULL), _exit(0);
    expect_success(child);
    CHECK(system("exit 0") == 0);
    after();
}

// Copying the page tables takes longer than many periods, and a signal makes a fork start again.
KEEP void forks_large(void) {
    size_t size = (size_t)4 << 30;
    char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE);
    memory[0] = 1;
    madvise(memory, size, MADV_POPULATE_READ);
    for (size_t at = 0; at < size; at += 4096) CHECK(((volatile char*)memory)[at] < 2);
    before();
    for (int i = 0; i < 5; i++) {
        pid_t child = fork();
        if (child == 0) _exit(0);
        expect_success(child);
    }
    after();
}

KEEP void forks_workers(void) {
    pid_t children[32];
    before();
    for (int i = 0; i < 32; i++) {
        if ((children[i] = fork()) != 0) continue;
        in_worker();
        i % 2 ? exit(0) : _exit(0);
    }
    for (int i = 0; i < 32; i++) expect_success(children[i]);
}

KEEP void forks_per_request(void) {
    for (int i = 0; i < 60; i++) {
        pid_t child = fork();
        if (child == 0) spin(0.008), _exit(0);
        expect_success(child);
    }
}

// Each child runs for less than an interval at 99 Hz.
KEEP void forks_until_sampled(void) {
    for (int sampled = 0, status = 0; sampled < 3; sampled += status == 0) {
        pid_t child = fork();
        if (child == 0) spin(0.008), _exit(library_stats().samples == 0);
        CHECK(waitpid(child, &status, 0) == child);
    }
}

KEEP void forks_for_long(void) {
    pid_t child = fork();
    if (child != 0) return expect_success(child);
    before();
    while (library_stats().engine != SONDE_ENGINE_PERF) usleep(20000);
    after();
    _exit(0);
}

// As many processes as the argument says are alive at once, and each has been sampled.
KEEP void nests(void) {
    char command[64];
    after();
    sprintf(command, "exec ./hostile_process nests %d", atoi(argument) - 1);
    CHECK(atoi(argument) == 1 || system(command) == 0);
}

KEEP void enters_namespaces(void) {
    for (int i = 0; i < 5; i++) spin_until_sampled(), setns(-1, 0);
}

// Until as many files are written as the argument says. Prints the count of samples.
KEEP void outlasts_rotations(void) {
    while (library_stats().files_written < (uint64_t)atoi(argument)) spin_until_sampled();
    printf("%llu\n", final_sample_count());
}

// Until the library has deleted its first file, which the argument names.
KEEP void outlasts_first_file(void) {
    while (library_stats().files_written == 0 || access(argument, F_OK) == 0) spin_until_sampled();
}

KEEP void daemonizes(void) {
    before();
    CHECK(daemon(0, 1) == 0);
    after();
}

KEEP void closes_all(void) {
    before();
    CHECK(close_range(3, ~0U, 0) == 0);
    for (int i = 3; i < 100; i++)
        CHECK(memfd_create("mine", 0) == i && write(i, "mine", 4) == 4 &&
              lseek(i, 1, SEEK_SET) == 1);
    after();
    usleep(kFlushWait);
    for (int i = 3; i < 100; i++) CHECK(lseek(i, 0, SEEK_CUR) == 1 && lseek(i, 0, SEEK_END) == 4);
    CHECK(dup(0) == 100);
}

KEEP void unshares(void) {
    before();
    CHECK(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0);
    int mounts = open("/proc/self/ns/mnt", O_RDONLY);
    CHECK(setns(mounts, 0) == 0 || errno == EPERM);
    after();
}

static void* outlives_main(void* unused) {
    after();
    printf("flushed at exit\n");
    return unused;
}

KEEP void exits_main(void) {
    pthread_t thread;
    before();
    pthread_create(&thread, NULL, outlives_main, NULL);
    pthread_exit(NULL);
}

// The first new root has all that the library needs, and the second nothing.
KEEP void drops_privileges(void) {
    DIR* threads = opendir("/proc/self/task");
    before();
    CHECK(chroot("/") == 0);
    after();
    CHECK(mkdir("jail", 0755) == 0 && chroot("jail") == 0 && chdir("/") == 0);
    struct stat jail, root;
    CHECK(stat("/", &jail) == 0);
    for (struct dirent* entry; (entry = readdir(threads));) {
        char link[300];
        snprintf(link, sizeof link, "%s/root", entry->d_name);
        if (fstatat(dirfd(threads), link, &root, 0) == 0) CHECK(root.st_ino == jail.st_ino);
    }
    CHECK(setgroups(0, NULL) == 0 && setgid(65534) == 0 && setuid(65534) == 0);
}

// This case and the next print the count of samples.
KEEP void outgrows_limit(void) {
    struct rlimit limit, small;
    before();
    CHECK(getrlimit(RLIMIT_FSIZE, &limit) == 0);
    small = (struct rlimit){1, limit.rlim_max};
    CHECK(setrlimit(RLIMIT_FSIZE, &small) == 0);
    during();
    usleep(kFlushWait);
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    after();
    printf("%llu\n", final_sample_count());
}

KEEP void fills_disk(void) {
    static char block[4096];
    int file = open("disk/filler", O_WRONLY | O_CREAT, 0600);
    before();
    while (write(file, block, sizeof block) > 0) {
    }
    // So much that the journal needs another page.
    for (uint64_t end = library_stats().samples + 300; library_stats().samples < end;) during();
    usleep(kFlushWait);
    CHECK(ftruncate(file, 0) == 0);
    after();
    printf("%llu\n", final_sample_count());
}

// Returns once the journal has the samples of before(). A statistical test gives the library only
// the second that it promises.
static void await_flush(void) {
    if (phase_seconds() > 0) return spin(1);
    while (!file_holds("profile.json.gz.sonde", "last_moments")) usleep(10000);
}

static void exit_now(int signal) { _exit(signal == SIGALRM ? 0 : 1); }

// Very likely while it holds the allocator's lock.
KEEP void exits_in_handler(void) {
    before();
    await_flush();
    signal(SIGALRM, exit_now);
    ualarm(20000, 0);
    for (;;) {
        void* volatile block = malloc(100000);
        free(block);
    }
}

KEEP void calls_exit(void) { before(), _exit(0); }
KEEP void exits_quickly(void) { before(), quick_exit(0); }
KEEP void aborts(void) { before(), await_flush(), abort(); }
KEEP void is_killed(void) { before(), await_flush(), raise(SIGKILL); }

KEEP void leaks(void) {
    before();
    for (int i = 0; i < 10; i++) CHECK(strdup("lost")[0] == 'l');
}

int main(int argc, char** argv) {
    argument = argc > 2 ? argv[2] : NULL;
    CASE(after);
    CASE(unblocks);
    CASE(execs);
    CASE(vforks);
    CASE(forks_large);
    CASE(forks_workers);
    CASE(forks_per_request);
    CASE(forks_until_sampled);
    CASE(forks_for_long);
    CASE(nests);
    CASE(enters_namespaces);
    CASE(outlasts_rotations);
    CASE(outlasts_first_file);
    CASE(daemonizes);
    CASE(closes_all);
    CASE(unshares);
    CASE(exits_main);
    CASE(drops_privileges);
    CASE(outgrows_limit);
    CASE(fills_disk);
    CASE(exits_in_handler);
    CASE(calls_exit);
    CASE(exits_quickly);
    CASE(aborts);
    CASE(is_killed);
    CASE(leaks);
    return 2;
}
