#include "os/environment.hpp"
#include "os/process/container.hpp"
#include "session/budget.hpp"
#include "session/series.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

/// A profiler whose cost follows its rate, on a budget of 1%.
struct Spender {
    /// Returns its share of the machine in those seconds, in percent.
    double run(int seconds, double percent_at_full_rate) {
        Nanoseconds before = used;
        double percent = kSecond / 100.0 * cpu_count();
        for (int i = 0; i < seconds; i++) {
            used += static_cast<Nanoseconds>(percent_at_full_rate * percent / budget.divisor());
            budget.update(now += kSecond, used, 1024.0 / budget.divisor());
        }
        return static_cast<double>(used - before) / percent / seconds;
    }

    session::Budget budget{1, 0, 0, 0};
    Nanoseconds now = 0;
    Nanoseconds used = 0;
};

TEST(Budget, HoldsOnAverageAndGivesTheRateBack) {
    for (double demand : {1.2, 3.0, 50.0}) {
        Spender spender;
        spender.run(60, demand);
        EXPECT_THAT(spender.run(600, demand), testing::AllOf(testing::Gt(0.45), testing::Le(1.02)));
        spender.run(60, 0.3);
        EXPECT_EQ(spender.budget.divisor(), 1);
    }
}

TEST(Budget, ALumpThatHasBeenSavedUpForChangesNothing) {
    Spender spender;
    for (int period = 0; period < 10; period++) {
        spender.run(9, 0.1);
        spender.run(1, 8);
        EXPECT_EQ(spender.budget.divisor(), 1);
    }
}

TEST(Budget, TheRateStaysAtOneHertzOrMore) {
    Spender spender;
    spender.run(100, 1e6);
    EXPECT_EQ(spender.budget.divisor(), 1024);
}

TEST(Series, APatternMatchesWhatItMakesAndNoMore) {
    for (const char* pattern : {"p-%n.json", "%t.%n", "%p-%%-%n"})
        EXPECT_EQ(session::match_pattern(pattern, must(session::expand_pattern(pattern, 42))), 42)
            << pattern;
    for (const char* name : {"p-.json", "p-x.json", "p-1.json.old", "op-1.json", "p-007.json"})
        EXPECT_EQ(session::match_pattern("p-%n.json", name), std::nullopt) << name;
    EXPECT_EQ(session::match_pattern("%t.json", "2024.json"), std::nullopt);
}

TEST(Container, TheInnermostIdOfAnyRuntime) {
    std::string id = "0123456789ab" + std::string(52, 'c');
    std::string outer = "5:cpu:/docker/" + std::string(64, 'd') + "/docker/";
    for (const std::string& groups :
         {"0::/system.slice/docker-" + id + ".scope\n", outer + id,
          "0::/kubepods.slice/kubepods-pod1f_2a.slice/cri-containerd-" + id + ".scope\n"})
        EXPECT_EQ(os::find_container_id(groups), "0123456789ab") << groups;
    EXPECT_EQ(os::find_container_id("0::/user.slice/session-3.scope\n0::/" + id + "0"), "");
}

}  // namespace
}  // namespace sonde::test
