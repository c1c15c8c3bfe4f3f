#include <ctime>

#include "os/clock.hpp"

namespace sonde {
namespace {

Nanoseconds ask(int (*query)(clockid_t, timespec*), clockid_t clock) {
    timespec time{};
    query(clock, &time);
    return time.tv_sec * kSecond + time.tv_nsec;
}

}  // namespace

[[gnu::hot]] Nanoseconds monotonic_now() { return ask(clock_gettime, CLOCK_MONOTONIC); }
Nanoseconds timer_resolution() { return ask(clock_getres, CLOCK_MONOTONIC); }
Nanoseconds wall_now() { return ask(clock_gettime, CLOCK_REALTIME); }

}  // namespace sonde
