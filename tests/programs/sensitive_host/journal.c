// Hosts that outgrow their journal, or die and leave it.
#include "host.h"

#include <signal.h>

#include "../file_holds.h"

KEEP void serves_requests(void) { spin_through_ticks(0.02); }

// The word after the case is its journal. It hangs if that never gets names.
KEEP void is_terminated(void) {
    while (!file_holds(words[0], "serves_requests")) serves_requests();
    raise(SIGTERM);
}

#ifdef LINKED
// Asking for the statistics waits until the library has taken the marker.
KEEP void outgrows_its_journal(void) {
    sonde_stats stats;
    for (int i = 0; i < 1000; i++) {
        CHECK(
            sonde_mark("step",
                       "a text that is long enough for a thousand of them to take more than 64 KiB",
                       0) == SONDE_OK);
        CHECK(sonde_get_stats(&stats, sizeof stats) == SONDE_OK);
    }
}

// Prints the CPU time that its samples stand for.
KEEP void outgrows_its_memory(void) {
    sonde_options options = sonde_default_options();
    options.engine = SONDE_ENGINE_PERF;
    options.rate = 10000;
    options.max_bytes = 65536;
    CHECK(sonde_stop() == SONDE_OK && sonde_start(&options) == SONDE_OK);
    sonde_stats stats = {0};
    while (sonde_get_stats(&stats, sizeof stats) == SONDE_OK && stats.samples < 10000)
        compute(1000000);
    CHECK(sonde_pause() == SONDE_OK && sonde_get_stats(&stats, sizeof stats) == SONDE_OK);
    CHECK(sonde_write_file("memory.json.gz", 0) == SONDE_OK);
    printf("%llu\n", (unsigned long long)stats.sampled_ns);
}
#endif

int run_journal_case(int argc, char** argv) {
    CASE(is_terminated);
#ifdef LINKED
    CASE(outgrows_its_journal);
    CASE(outgrows_its_memory);
#endif
    return 2;
}
