// With `-include`, this has an example count its seconds in samples, and gives its last push as
// long as a test's watchdog does.
#include <sonde/push.h>
#include <time.h>

static time_t seconds_of_samples(void) {
    // Asking waits for the sampling thread, which would mostly find a program waiting that asked
    // all the time.
    static sonde_stats stats;
    static unsigned calls;
    if (calls++ % 256 == 0) sonde_get_stats(&stats, sizeof stats);
    return (time_t)(stats.samples / 20);
}

#define time(unused) seconds_of_samples()
#define sonde_push_stop(seconds) sonde_push_stop(120)
