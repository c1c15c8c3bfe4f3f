// Hosts that install seccomp filters, for themselves or for a command.
#include "host.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define NAMED(name) {#name, SYS_##name}
static const struct {
    const char* name;
    int number;
} kCalls[] = {NAMED(write),       NAMED(exit_group), NAMED(brk),           NAMED(mmap),
              NAMED(munmap),      NAMED(getrandom),  NAMED(rt_sigreturn),  NAMED(futex),
              NAMED(getpid),      NAMED(gettid),     NAMED(clock_gettime), NAMED(timer_create),
              NAMED(close_range), NAMED(unshare),    NAMED(prctl),         NAMED(clone),
              NAMED(clone3),      NAMED(getppid),    NAMED(getrusage),     NAMED(capget)};

// Gives the calls that are named among the words one action, and all others another.
static void install_filter(unsigned for_named, unsigned for_others) {
    struct sock_filter filter[64] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short size = 1;
    for (size_t i = 0; i < sizeof kCalls / sizeof *kCalls; i++) {
        if (!has_word(kCalls[i].name)) continue;
        filter[size++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, kCalls[i].number, 0, 1);
        filter[size++] = (struct sock_filter)BPF_STMT(BPF_RET, for_named);
    }
    filter[size++] = (struct sock_filter)BPF_STMT(BPF_RET, for_others);
    struct sock_fprog program = {size, filter};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, 8L) == -1 && errno == EFAULT);
    CHECK((has_word("all_threads")
               ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program)
               : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) == 0);
}

static void allocate(void) {
    for (int i = 0; i < 100; i++) {
        void* volatile block = malloc(100000);
        free(block);
    }
}

KEEP void allows_only(void) {
    allocate();
    before();
    install_filter(SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    allocate();
    confined();
    exit(0);
}

KEEP void allows_only_in_child(void) {
    pid_t child = fork();
    if (child == 0) allows_only();
    expect_success(child);
}

KEEP void enters_strict_mode(void) {
    before();
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    confined();
    syscall(SYS_exit, 7);
}

KEEP void breaks_its_filter(void) {
    before();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    install_filter(SECCOMP_RET_KILL_THREAD, SECCOMP_RET_ALLOW);
    getppid();
}

static void run_the_rest(void) {
    char** command = words;
    while (strcmp(*command++, "--")) continue;
    execvp(*command, command);
    CHECK(0);
}

// For these two, a command follows the word "--".
KEEP void kills_for(void) {
    install_filter(SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    run_the_rest();
}
KEEP void refuses(void) {
    install_filter(SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
    run_the_rest();
}

// It takes every descriptor, whoever has it, and must find all of them as it has left them.
KEEP void reuses_descriptors(void) {
    before();
    int file = memfd_create("mine", 0);
    for (int i = 3; i < 1000; i++) CHECK(i == file || dup2(file, i) == i);
    confined();
    CHECK(execl("/", "x", NULL) == -1 && lseek(file, 0, SEEK_END) == 0);
    for (int i = 3; i < 1000; i++) CHECK(fcntl(i, F_GETFD) == 0);
}

int run_seccomp_case(int argc, char** argv) {
    CASE(allows_only);
    CASE(allows_only_in_child);
    CASE(enters_strict_mode);
    CASE(breaks_its_filter);
    CASE(kills_for);
    CASE(refuses);
    CASE(reuses_descriptors);
    return 2;
}
