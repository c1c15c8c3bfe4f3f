// Pushes its own profiles. Usage: pushing URL outage | exit | unshare | killed
#define _GNU_SOURCE
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sonde/push.h>
#include <stdatomic.h>

#include "../cases.h"
#include "../sampled.h"

KEEP void before_the_server(void) { run_phase(); }
KEEP void until_exit(void) { run_phase(); }
KEEP void last_moments(void) { spin_through_ticks(0.02); }
KEEP void in_child(void) { spin_until_sampled(); }
KEEP void before_namespace(void) { spin_until_sampled(); }
KEEP void in_namespace(void) { spin_until_sampled(); }
KEEP void before_the_kill(void) { spin_until_sampled(); }

static atomic_int has_logged;

static void print(void* context, const char* message) {
    fprintf(context, "%s\n", message);
    has_logged = 1;
}

static int has_input_ended(void) { return poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) == 1; }

int main(int argc, char** argv) {
    CHECK(argc == 3);
    sonde_options profiler = sonde_default_options();
    profiler.rate = 250;
    CHECK(sonde_start(&profiler) == SONDE_OK);
    sonde_push_options options = sonde_push_default_options();
    options.url = "nowhere";
    CHECK(sonde_push_start(&options) == SONDE_ERROR_ARGUMENT);
    CHECK(strstr(sonde_push_last_error(), "http://"));
    CHECK(sonde_push_stop(0) == SONDE_ERROR_STATE);

    options.url = argv[1];
    options.service = "shop";
    options.labels = "zone=eu";
    options.spool = "spool";
    options.period_seconds = strcmp(argv[2], "killed") ? 0.2 : 1000;
    options.log = print;
    options.log_context = stdout;
    CHECK(sonde_push_start(&options) == SONDE_OK);
    CHECK(sonde_push_start(&options) == SONDE_ERROR_STATE);
    sonde_set_label("route", "/cart");
    if (!strcmp(argv[2], "outage")) {
        before_the_server();
        while (!has_logged) usleep(10000);
        CHECK(sonde_push_stop(0.1) == SONDE_ERROR_OUTPUT);
        return 0;
    }
    if (!strcmp(argv[2], "unshare")) {
        before_namespace();
        CHECK(unshare(CLONE_NEWUSER) == 0);
        in_namespace();
        CHECK(sonde_push_stop(30) == SONDE_OK);
        return 0;
    }
    if (!strcmp(argv[2], "killed")) {
        // It hangs unless a file in the spool gets that name.
        do before_the_kill();
        while (system("grep -qr before_the_kill spool") != 0);
        raise(SIGTERM);
    }
    pid_t child = fork();
    if (child == 0) in_child(), exit(0);
    expect_success(child);
    do until_exit();
    while (!has_input_ended());
    last_moments();
    return 0;
}
