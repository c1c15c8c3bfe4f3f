// Does three quarters of its work in heavy() and one in light(), and leaks 64 MiB in leak().
// Usage: workload SECONDS. The work is fixed, and takes an idle CPU about that long.
#include <cmath>
#include <cstdio>
#include <cstdlib>

#ifdef EMBEDS_SONDE
#include <sonde/sonde.h>
#endif

#ifdef _MSC_VER
#define KEEP extern "C" __declspec(noinline)
#else
#define KEEP extern "C" __attribute__((noinline))
#endif

volatile unsigned sink = 0;
void* volatile kept = nullptr;

KEEP void count_up() {
    unsigned state = sink;
    for (int i = 0; i < 100'000; i++) state = (state ^ (state >> 7)) * 2654435761U + 1;
    sink = state;
}

// What follows each call keeps it from being a jump.
KEEP void heavy() {
    for (int i = 0; i < 3; i++) count_up();
    sink = 1;
}

KEEP void light() {
    count_up();
    sink = 2;
}

KEEP void leak() {
    for (int i = 0; i < 1024; i++) kept = std::malloc(size_t{64} << 10);
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
#ifdef EMBEDS_SONDE
    sonde_options options = sonde_default_options();
    options.output = "profile.json.gz";
    options.rate = 1000;
    if (sonde_start(&options) != SONDE_OK) return 1;
#endif
    leak();
    std::puts("ready");
    if (std::fflush(stdout) != 0) return 1;
    constexpr double kRoundsPerSecond = 1500;
    long rounds = std::lround(kRoundsPerSecond * std::strtod(argv[1], nullptr));
    for (long round = 0; round < rounds; round++) {
        heavy();
        light();
    }
#ifdef EMBEDS_SONDE
    return sonde_stop() == SONDE_OK ? 0 : 1;
#endif
}
