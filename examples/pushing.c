// Sends a profile to Grafana Pyroscope every 15 seconds, for as many seconds as its argument says.
//     cc -O2 pushing.c $(pkg-config --cflags --libs sonde sonde-push) -o pushing
//     SONDE_PUSH_URL=http://localhost:4040 ./pushing 60
#include <sonde/push.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void log_line(void* stream, const char* message) { fprintf(stream, "%s\n", message); }

__attribute__((noinline)) static void serve_one_request(void) {
    for (volatile int step = 0; step < 1000000; step++) continue;
}

int main(int argc, char** argv) {
    sonde_push_options options = sonde_push_default_options();
    options.service = "example";
    options.log = log_line;
    options.log_context = stderr;
    if (sonde_start(NULL) != SONDE_OK) {
        fprintf(stderr, "not profiling: %s\n", sonde_last_error());
    } else if (sonde_push_start(&options) != SONDE_OK) {
        fprintf(stderr, "not pushing: %s\n", sonde_push_last_error());
    }

    time_t end = time(NULL) + (argc > 1 ? atoi(argv[1]) : 60);
    while (time(NULL) <= end) serve_one_request();

    if (sonde_push_stop(5) != SONDE_OK) fprintf(stderr, "%s\n", sonde_push_last_error());
    sonde_stop();
    return 0;
}
