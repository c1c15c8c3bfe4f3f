// Does to a pusher what daemons and sandboxes do. Usage: pushing_host CASE URL
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sonde/push.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "../cases.h"
#include "../sampled.h"

enum { kDescriptors = 64 };
static const char* url;
static atomic_int periods;

KEEP void before(void) { spin_through_ticks(0.02); }
KEEP void after(void) { spin_through_ticks(0.02); }

static void print(void* context, const char* message) { dprintf(STDOUT_FILENO, "%s\n", message); }

static sonde_status count_period(const char* format, uint32_t flags, sonde_write_fn write,
                                 void* context) {
    periods++;
    return sonde_write_callback(format, flags, write, context);
}

static sonde_status start(void) {
    sonde_options profiler = sonde_default_options();
    profiler.rate = 1000;
    CHECK(sonde_start(&profiler) == SONDE_OK);
    sonde_push_options options = sonde_push_default_options();
    options.url = url;
    options.spool = "spool";
    options.period_seconds = 0.1;
    options.write_profile = count_period;
    options.log = print;
    return sonde_push_start(&options);
}

static void run_for_periods(void (*work)(void)) {
    for (int last = periods + 3; periods < last; usleep(50000)) work();
}

static void kill_for(long number, unsigned flags) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) == 0);
}

// The test ends standard input once the server has had a request.
static void reuses_descriptors(void) {
    CHECK(start() == SONDE_OK);
    run_for_periods(before);
    CHECK(getchar() == EOF);
    for (int i = STDERR_FILENO + 1; i < kDescriptors; i++) CHECK(close(i) != 0);
    int ends[2] = {0};
    while (ends[1] < kDescriptors) CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    run_for_periods(after);
    CHECK(sonde_push_stop(60) == SONDE_OK);
    char byte;
    for (int i = STDERR_FILENO + 1; i < kDescriptors; i++)
        CHECK(recv(i, &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN);
}

static void confines_all_threads(void) {
    CHECK(start() == SONDE_OK);
    run_for_periods(before);
    kill_for(SYS_sendto, SECCOMP_FILTER_FLAG_TSYNC);
    // A pusher that went on would have something to send in each of these periods.
    for (int i = 0; i < 3; i++) after(), usleep(100000);
    CHECK(sonde_push_stop(60) == SONDE_ERROR_STATE);
}

static void pushes_past(long number, unsigned flags) {
    CHECK(start() == SONDE_OK);
    kill_for(number, flags);
    run_for_periods(after);
    CHECK(sonde_push_stop(60) == SONDE_OK);
}

static void confines_itself(void) { pushes_past(SYS_sendto, 0); }
static void forbids_another_call(void) { pushes_past(SYS_reboot, SECCOMP_FILTER_FLAG_TSYNC); }

static void starts_confined(void) {
    kill_for(SYS_socket, 0);
    CHECK(start() == SONDE_ERROR_SYSTEM);
    puts(sonde_push_last_error());
}

int main(int argc, char** argv) {
    CHECK(argc == 3);
    url = argv[2];
    CASE(reuses_descriptors);
    CASE(confines_all_threads);
    CASE(confines_itself);
    CASE(forbids_another_call);
    CASE(starts_confined);
    return 2;
}
