// Preloaded, this all but stops the monotonic clock, so that no deadline passes before a test's
// watchdog does. It stops at the nanosecond that the file $CLOCK_STOPS_AT holds, or else at once.
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// It creeps on, so that loops which spin for some microseconds end.
enum { kSlowdown = 1000, kSecond = 1000000000 };

static int64_t load_time = INT64_MAX;
static const volatile int64_t* stops_at = &load_time;

int clock_gettime(clockid_t clock, struct timespec* time) {
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (result != 0 || clock != CLOCK_MONOTONIC) return result;
    int64_t now = time->tv_sec * kSecond + time->tv_nsec, stop = *stops_at;
    if (now > stop) now = stop + (now - stop) / kSlowdown;
    *time = (struct timespec){now / kSecond, now % kSecond};
    return 0;
}

__attribute__((constructor)) static void find_the_stop(void) {
    const char* path = getenv("CLOCK_STOPS_AT");
    if (path) {
        int file = open(path, O_RDONLY);
        stops_at = mmap(NULL, sizeof *stops_at, PROT_READ, MAP_SHARED, file, 0);
        close(file);
    } else {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        load_time = now.tv_sec * kSecond + now.tv_nsec;
    }
}
