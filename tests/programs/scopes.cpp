// Counts and samples the CPU clock for a second on all CPUs, on CPU 1, and in the cgroup argv[1].
// Prints the seconds and the samples of each.
#include <iostream>
#include <sonde/perf.hpp>

using namespace sonde::perf;

int main(int, char** argv) {
    Builder clock = Builder::software(PERF_COUNT_SW_CPU_CLOCK);
    for (const Scope& scope : {Scope::all_cpus(), Scope::cpu(1), Scope::cgroup(argv[1])}) {
        Counter counter = *Counter::open(clock, scope);
        Sampler sampler =
            *Sampler::open(Builder(clock).frequency(100).sample(PERF_SAMPLE_TID), scope);
        if (!counter.enable() || !sampler.enable()) return 1;
        std::this_thread::sleep_for(std::chrono::seconds(1));
        int samples = 0;
        while (sampler.try_read()) samples++;
        std::cout << static_cast<double>(*counter.read()->value()) / 1e9 << ' ' << samples << '\n';
    }
}
