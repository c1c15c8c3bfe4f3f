#include "app/stat/counters.hpp"
#include "engines/perf/external/event_choice.hpp"
#include "hybrid_kernel.hpp"
#include "support.hpp"

namespace sonde::test::hybrid {
namespace {

/// The values of `sonde stat -e NAMES` for what `run` does.
std::vector<double> count(const std::string& names, const std::function<void(HybridKernel&)>& run) {
    HybridKernel kernel;
    auto groups = must(stat::parse_events({&names, 1}, kernel));
    perf::Scope scope = perf::Scope::thread(7);
    stat::Counters counters = must(stat::Counters::open(groups, {&scope, 1}, kernel));
    must(counters.enable());
    run(kernel);
    counters.collect();
    std::vector<double> values;
    for (const stat::EventGroup& group : groups) {
        for (const stat::Row& row : group.rows) values.push_back(row.values.at(0));
    }
    return values;
}

TEST(Hybrid, StatsRowsForTheKindsAddUpToTheWhole) {
    const std::string names = "cycles,cpu_core/cycles/,cpu_atom/cpu-cycles/";
    for (double share : {1.0, 0.5}) {
        EXPECT_THAT(count(names,
                          [&](HybridKernel& kernel) {
                              kernel.run(0, 300, 10, share);
                              kernel.run(2, 50, 1000, share);
                          }),
                    testing::ElementsAre(350, 300, 50));
    }
    EXPECT_THAT(count(names, [](HybridKernel& kernel) { kernel.run(2, 50, 1000); }),
                testing::ElementsAre(50, 0, 50));
}

/// For each CPU, the PMU that `sonde record -e NAME` samples there, or 0.
std::vector<uint32_t> sampled_pmus(const std::string& name) {
    HybridKernel kernel;
    engines::Request request;
    request.rate = 1000;
    request.event = name;
    Feedback silent;
    engines::PerfEvents events = must(engines::open_perf_events(
        {.pid = 7, .stack_copy = 512, .event = must(engines::choose_event(request, kernel))},
        kernel, silent));
    must(events.add_target(8, kernel));
    std::vector<uint32_t> pmus;
    for (const auto& event : kernel.events) {
        if (event.is_open && event.target.pid == 8 && event.attributes.sample_stack_user != 0)
            pmus.push_back(HybridKernel::pmu_of(event.attributes, event.target.cpu));
    }
    return pmus;
}

TEST(Hybrid, RecordSamplesOnEveryKindOrOnTheNamedOne) {
    constexpr uint32_t kCore = HybridKernel::kCore;
    constexpr uint32_t kAtom = HybridKernel::kAtom;
    EXPECT_THAT(sampled_pmus("instructions"), testing::ElementsAre(kCore, kCore, kAtom));
    EXPECT_THAT(sampled_pmus("r3c"), testing::ElementsAre(kCore, kCore, kAtom));
    EXPECT_THAT(sampled_pmus("cpu_core/cpu-cycles/"), testing::ElementsAre(kCore, kCore, 0));
    EXPECT_THAT(sampled_pmus("cpu_atom/cycles/"), testing::ElementsAre(0, 0, kAtom));
}

}  // namespace
}  // namespace sonde::test::hybrid
