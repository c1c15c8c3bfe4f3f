#include "os/clock.hpp"
#include "os/windows.hpp"

namespace sonde {
namespace {

int64_t ask(BOOL(WINAPI* query)(LARGE_INTEGER*)) {
    LARGE_INTEGER value{};
    query(&value);
    return value.QuadPart;
}

}  // namespace

// ETW's logs have the same clock.
Nanoseconds monotonic_now() {
    int64_t per_second = ask(::QueryPerformanceFrequency);
    int64_t ticks = ask(::QueryPerformanceCounter);
    return ticks / per_second * kSecond + ticks % per_second * kSecond / per_second;
}

Nanoseconds timer_resolution() { return kMillisecond / 2; }

Nanoseconds wall_now() {
    FILETIME time{};
    ::GetSystemTimePreciseAsFileTime(&time);
    return windows::since_1970(time);
}

}  // namespace sonde
