// Pushes one profile again and again into a spool that holds two parts, until standard input
// ends. Usage: pushing_held_up PPROF_FILE [URL]. Prints the pusher's messages, then how many
// periods it took. Without a URL, the pusher has only the environment.
#include <sonde/push.h>

#include "../cases.h"

static char profile[1 << 16];
static size_t profile_size;
static int periods;

static sonde_status write_profile(const char* format, uint32_t flags, sonde_write_fn write,
                                  void* context) {
    periods++;
    return write(context, profile, profile_size) == 0 ? SONDE_OK : SONDE_ERROR_OUTPUT;
}

static void print(void* context, const char* message) { fprintf(context, "%s\n", message); }

int main(int argc, char** argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    profile_size = fread(profile, 1, sizeof profile, fopen(argv[1], "r"));
    sonde_push_options options = sonde_push_default_options();
    options.url = argc > 2 ? argv[2] : NULL;
    options.spool = "spool";
    options.spool_bytes = 8192;
    options.period_seconds = 0.1;
    options.write_profile = write_profile;
    options.log = print;
    options.log_context = stdout;
    if (sonde_push_start(&options) != SONDE_OK) return puts(sonde_push_last_error()), 3;
    while (getchar() != EOF) {
    }
    CHECK(sonde_push_stop(60) == SONDE_OK);
    printf("periods %d\n", periods);
    return 0;
}
