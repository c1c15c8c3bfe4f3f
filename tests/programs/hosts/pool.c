// Profiles its own heap through the API. Usage: pool CASE
#include <sonde/sonde.h>

#include "../cases.h"

static void* volatile escape;
static char* arena;
static size_t used;

static void start(void) {
    sonde_options options = sonde_default_options();
    options.heap_interval = 1;
    options.flags = SONDE_NO_CPU;
    CHECK(sonde_start(&options) == SONDE_OK);
}

static void dump(const char* path) { CHECK(sonde_write_file(path, 0) == SONDE_OK); }

KEEP void* take(size_t size) {
    if (arena == NULL) {
        sonde_heap_begin_ignoring();
        arena = malloc(1 << 20);
        sonde_heap_end_ignoring();
    }
    void* block = arena + used;
    used += size;
    sonde_heap_allocated(block, size);
    return block;
}

KEEP void keeps(void) { take(100), take(100), sonde_heap_freed(take(100)); }
KEEP void resets(void) {
    char* first = take(50);
    for (int i = 1; i < 100; i++) take(50);
    sonde_heap_freed_range(first, 90 * 50);
}

KEEP void pools(void) {
    start();
    keeps();
    resets();
    sonde_stats stats;
    CHECK(sonde_get_stats(&stats, sizeof stats) == SONDE_OK);
    CHECK(stats.heap_samples == 103 && stats.heap_live_bytes == 700 && stats.samples == 0);
    dump("pool.pb.gz");
}

KEEP void* before_start(void) { return malloc(10); }
KEEP void* first(void) { return malloc(1000); }
KEEP void* while_paused(void) { return malloc(20); }
KEEP void* second(void) { return malloc(2000); }

KEEP void dumps(void) {
    void* unseen = before_start();
    start();
    CHECK(sonde_set_label("tenant", "a") == SONDE_OK);
    void* block = first();
    escape = first();
    dump("first.pb.gz");
    CHECK(sonde_pause() == SONDE_OK);
    escape = while_paused();
    free(unseen), free(block);
    CHECK(sonde_resume() == SONDE_OK && sonde_set_label("tenant", "b") == SONDE_OK);
    escape = second();
    dump("second.heap");
    dump("second.pb.gz");
    CHECK(sonde_stop() == SONDE_OK);
    for (int i = 0; i < 300; i++) {
        start();
        free(block = first());
        escape = second();
        if (i == 299) dump("last.pb.gz");
        CHECK(sonde_stop() == SONDE_OK);
    }
}

int main(int argc, char** argv) {
    CASE(pools);
    CASE(dumps);
    return 2;
}
