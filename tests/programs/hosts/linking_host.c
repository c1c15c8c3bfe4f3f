// Programs that start libsonde themselves, and then go on as if it were not there.
// Usage: linking_host ENGINE_NUMBER CASE. With -DLOADS it gets the library with dlopen.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sonde/sonde.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <threads.h>
#include <ucontext.h>

#include "../cases.h"
#include "../sampled.h"

static sonde_options options;

#ifdef LOADS
static void* library;
static void load(void) {
    CHECK((library = dlopen("./libsonde.so", RTLD_LAZY)));
    get_stats = dlsym(library, "sonde_get_stats");
}
#define API(name) ((__typeof__(&name))dlsym(library, #name))
#else
static void load(void) {}
#define API(name) name
#endif

static void start(void) { CHECK(API(sonde_start)(&options) == SONDE_OK); }

// It makes no system call, and needs next to no stack.
KEEP void compute(void) {
    for (long i = 0; i < 100000000; i++) __asm__ volatile("");
}

KEEP void before(void) { spin_until_sampled(); }
KEEP void after(void) { spin_until_sampled(); }

KEEP void enters_a_user_namespace(void) {
    start();
    before();
    CHECK(unshare(CLONE_NEWUSER) == 0);
    after();
}

// As a library does that is loaded later, or Python's ctypes.
KEEP void looks_the_function_up(void) {
#ifdef LOADS
    start();
    before();
    CHECK(((__typeof__(&unshare))dlsym(RTLD_DEFAULT, "unshare"))(CLONE_NEWUSER) == 0);
    after();
#endif
}

KEEP void keeps_samples_in_memory(void) {
    options.output = NULL;
    start();
    before();
    CHECK(execl("/", "x", NULL) == -1 && unshare(CLONE_NEWUSER) == 0);
    after();
    CHECK(API(sonde_write_file)("profile.json.gz", 0) == SONDE_OK);
}

KEEP void keeps_samples_in_a_jail(void) {
    options.output = NULL;
    start();
    before();
    CHECK(chroot(".") == 0);
    // Long enough for the worker to look for the host's threads, which it cannot list.
    CHECK(usleep(700000) == 0);
    CHECK(API(sonde_write_file)("/profile.json.gz", 0) == SONDE_OK);
}

static void* returns(void* unused) { return unused; }

KEEP void never_starts(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, returns, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

// Only this thread may then set its group.
KEEP void changes_ids_with_own_capabilities(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {{1 << CAP_SETGID, 1 << CAP_SETGID, 0}};
    start();
    before();
    CHECK(prctl(PR_SET_KEEPCAPS, 1) == 0 && setuid(65534) == 0);
    CHECK(syscall(SYS_capset, &header, sets) == 0 && setgid(65534) == 0);
    after();
}

KEEP void allows_only_exit(void) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit_group, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)};
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    start();
    before();
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0);
    compute();
}

KEEP void execs(void) {
    start();
    before();
    execlp("true", "true", NULL);
    CHECK(0);
}

KEEP void exits_without_handlers(void) {
    start();
    before();
    _exit(0);
}

static volatile sig_atomic_t forks;

static void fork_now(int signal) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    expect_success(child);
    if (signal != 0 && ++forks < 30) ualarm(300, 0);
}

KEEP void forks_in_handler(void) {
    start();
    before();
    signal(SIGALRM, fork_now);
    ualarm(300, 0);
    while (forks < 30) {
        void* volatile block = malloc(100000);
        free(block);
    }
}

static pthread_barrier_t has_started;

KEEP void on_tiny_stack(void) {
    for (long i = 0; i < 200000000; i++) __asm__ volatile("");
}

// Until the fiber has had the time for several samples.
static void run_fiber(void) {
    enum { kGuard = 65536 };
    char* memory =
        mmap(NULL, 2 * kGuard, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory, kGuard, PROT_NONE) == 0);
    for (double end = cpu_now() + 0.06; cpu_now() < end;) {
        ucontext_t here, fiber;
        getcontext(&fiber);
        fiber.uc_stack = (stack_t){memory + kGuard, 0, 512};
        fiber.uc_link = &here;
        makecontext(&fiber, on_tiny_stack, 0);
        swapcontext(&here, &fiber);
    }
}

static void* wait_and_run_fiber(void* unused) {
    pthread_barrier_wait(&has_started);
    run_fiber();
    return unused;
}

static int start_and_run_fiber(void* unused) {
    start();
    pthread_barrier_wait(&has_started);
    run_fiber();
    return unused != NULL;
}

// The first thread, one that is older than the profiler, and the one that starts it.
KEEP void runs_fibers_on_all_threads(void) {
    pthread_t older;
    thrd_t starter;
    pthread_barrier_init(&has_started, NULL, 3);
    CHECK(pthread_create(&older, NULL, wait_and_run_fiber, NULL) == 0);
    CHECK(thrd_create(&starter, start_and_run_fiber, NULL) == thrd_success);
    wait_and_run_fiber(NULL);
    pthread_join(older, NULL);
    thrd_join(starter, NULL);
}

static void* compute_and_run_fiber(void* unused) {
    pthread_barrier_wait(&has_started);
    before();
    run_fiber();
    return unused;
}

KEEP void has_a_thread_before_loading(void) {
    pthread_t older;
    pthread_barrier_init(&has_started, NULL, 2);
    CHECK(pthread_create(&older, NULL, compute_and_run_fiber, NULL) == 0);
    load();
    start();
    pthread_barrier_wait(&has_started);
    pthread_join(older, NULL);
}

int main(int argc, char** argv) {
    options = sonde_default_options();
    options.engine = (uint32_t)atoi(argv[1]);
    options.rate = 1000;
    options.output = "profile.json.gz";
    argc--, argv++;
    CASE(has_a_thread_before_loading);
    load();
    CASE(enters_a_user_namespace);
    CASE(looks_the_function_up);
    CASE(keeps_samples_in_memory);
    CASE(keeps_samples_in_a_jail);
    CASE(never_starts);
    CASE(changes_ids_with_own_capabilities);
    CASE(allows_only_exit);
    CASE(execs);
    CASE(exits_without_handlers);
    CASE(forks_in_handler);
    CASE(runs_fibers_on_all_threads);
    return 2;
}
