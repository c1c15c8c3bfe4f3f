// Programs that a profiler inside them could disturb, or fail to follow. Usage: stub_host CASE
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <elf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "../cases.h"
#include "../sampled.h"

static char** arguments;
static void* volatile kept;

KEEP void work(void) { spin_through_ticks(0.05); }
KEEP void leak(size_t size) { kept = malloc(size); }

// It reads no clock, which a sandbox may forbid.
KEEP void count_up(void) {
    for (int i = 0; i < 200000000; i++) __asm__ volatile("");
}

static void wait_for_line(void) {
    char letter;
    CHECK(write(1, "ready\n", 6) == 6 && read(0, &letter, 1) == 1);
}

static int count_entries(const char* path) {
    int count = 0;
    DIR* folder = opendir(path);
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

KEEP void looks_around(void) {
    size_t allocated = mallinfo2().uordblks;
    work();
    printf("%zu bytes, %d threads, %d descriptors\n", allocated, count_entries("/proc/self/task"),
           count_entries("/proc/self/fd"));
    // As runtimes do that have no libc to ask.
    char** end = environ;
    while (*end) end++;
    Elf64_auxv_t* entry = (Elf64_auxv_t*)(end + 1);
    while (entry->a_type != AT_NULL && entry->a_type != AT_PAGESZ) entry++;
    CHECK(entry->a_un.a_val == getauxval(AT_PAGESZ));
}

KEEP void runs_others(void) {
    char* words[] = {arguments[0], "work", NULL};
    char* nothing[] = {NULL};
    pid_t child;
    CHECK(posix_spawn(&child, words[0], NULL, NULL, words, nothing) == 0);
    expect_success(child);
    if ((child = vfork()) == 0) _exit(execle(words[0], "", "work", NULL, nothing));
    expect_success(child);
    CHECK(system("./stub_host work; echo \"$0\" 'it'\\''s' $#; exit 3") == 3 << 8);
    FILE* pipe = popen("./stub_host work; env | sort | cksum", "r");
    char line[100];
    CHECK(fgets(line, sizeof line, pipe) && pclose(pipe) == 0);
    fputs(line, stdout);
    fflush(stdout);
    CHECK(execlp("no-such-program", "", NULL) == -1 && errno == ENOENT);
    CHECK(execl("/", "", NULL) == -1 && errno == EACCES);
    clearenv();
    execv(words[0], words);
}

#define ALLOW(name) \
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

static void in_sandbox(int is_strict) {
    struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(exit), ALLOW(read),
                                   ALLOW(write), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)};
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    // The allocator may not ask for memory later.
    leak(100000);
    free(kept);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(is_strict ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0
                    : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0);
    leak(4321);
    count_up();
    wait_for_line();
    syscall(SYS_exit, 0);
}
KEEP void filters(void) { in_sandbox(0); }
KEEP void is_strict(void) { in_sandbox(1); }

KEEP void outlasts(void) {
    wait_for_line();
    // Several times as much as the shared memory holds.
    for (int i = 0; i < 100000; i++) {
        leak(1000);
        if (i % 2) free(kept);
    }
    work();
    CHECK(system("./stub_host work") == 0);
    wait_for_line();
}

KEEP void locks_memory(void) {
    struct sigaction action = {.sa_handler = _exit, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
    printf("%d\n", mlockall(MCL_CURRENT | MCL_FUTURE));
    work();
}

KEEP void dies(void) {
    leak(4321);
    raise(SIGKILL);
}

KEEP void becomes_nobody(void) {
    CHECK(setgid(65534) == 0 && setuid(65534) == 0);
    work();
    wait_for_line();
}

KEEP void* briefly(void* unused) {
    spin(0.0002);
    return unused;
}
KEEP void has_short_threads(void) {
    for (int i = 0; i < 1000; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, briefly, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
    printf("%f\n", (double)clock() / CLOCKS_PER_SEC);
}

KEEP void handler(int number) {
    (void)number;
    work();
}
KEEP void uses_signal_stack(void) {
    stack_t stack = {malloc(1 << 18), 0, 1 << 18};
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    raise(SIGUSR1);
}

KEEP void descend(int depth) { depth > 1 ? descend(depth - 1) : work(); }
KEEP void goes_deep(void) { descend(16000); }

KEEP void on_fiber(void) { work(); }
KEEP void uses_fiber(void) {
    // The stack ends at a page that cannot be read.
    char* memory = mmap(NULL, 1 << 18, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory + (1 << 17), 1 << 17, PROT_NONE) == 0);
    ucontext_t fiber, back;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){memory, 0, 1 << 17};
    fiber.uc_link = &back;
    makecontext(&fiber, on_fiber, 0);
    swapcontext(&back, &fiber);
}

KEEP void swaps_plugins(void) {
    for (int i = 0; i < 200; i++) {
        void* plugin = dlopen(i % 2 ? "./alpha.so" : "./omega.so", RTLD_NOW);
        kept = ((void* (*)(size_t))dlsym(plugin, "leak"))(i % 2 ? 1 : 1000);
        dlclose(plugin);
    }
}

// Writes junk over the memory that it shares with the recorder, apart from the first page.
KEEP void scribbles(void) {
    FILE* maps = fopen("/proc/self/maps", "r");
    unsigned *start = NULL, *end = NULL;
    for (char line[500]; !start && fgets(line, sizeof line, maps);) {
        if (strstr(line, "memfd:sonde")) sscanf(line, "%p-%p", (void**)&start, (void**)&end);
    }
    CHECK(start);
    for (int round = 0; round < 200; round++) {
        leak(1000);
        for (unsigned* at = start + 1024; at < start + (1 << 19); at++) {
            if (*at && rand() % 50 == 0) *at = (unsigned)rand() >> rand() % 32;
        }
    }
}

KEEP void spawns_and_leaves(void) {
    char* words[] = {arguments[0], "work", NULL};
    pid_t child;
    CHECK(posix_spawn(&child, words[0], NULL, NULL, words, environ) == 0);
}

int main(int argc, char** argv) {
    arguments = argv;
    CASE(work);
    CASE(looks_around);
    CASE(runs_others);
    CASE(filters);
    CASE(is_strict);
    CASE(outlasts);
    CASE(locks_memory);
    CASE(dies);
    CASE(becomes_nobody);
    CASE(has_short_threads);
    CASE(uses_signal_stack);
    CASE(goes_deep);
    CASE(uses_fiber);
    CASE(swaps_plugins);
    CASE(scribbles);
    CASE(spawns_and_leaves);
    return 2;
}
