#include "hybrid_kernel.hpp"
#include "sonde/perf.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using namespace perf;

struct PerfHybrid : testing::Test {
    Builder named(std::string_view name) { return must(Builder::named(name, kernel)); }
    /// Of a thread that causes 300 events on a performance core, and 50 on an efficiency core.
    uint64_t count(std::string_view name, const Scope& scope = {}, double share = 1) {
        Counter counter = must(Counter::open(named(name), scope, kernel));
        must(counter.enable());
        kernel.run(1, 300, 100, share);
        kernel.run(2, 50, 100, share);
        return must(must(counter.read()).value());
    }
    HybridKernel kernel;
};

TEST_F(PerfHybrid, AnEventCountsOnEveryKindOfCoreInEveryScope) {
    for (const char* name : {"cycles", "L1-dcache-loads", "r3c", "page-faults"}) {
        for (const Scope& scope : {Scope::this_thread(), Scope::this_process(), Scope::all_cpus()})
            EXPECT_EQ(count(name, scope), 350U) << name;
    }
    EXPECT_EQ(count("r3c", Scope::cpu(2)), 50U);
}

TEST_F(PerfHybrid, OnlyTimeWithoutRoomOnTheHardwareScalesACount) {
    EXPECT_EQ(count("cycles", {}, 0.5), 350U);
}

TEST_F(PerfHybrid, AnEventThatNamesAKindCountsThereAlone) {
    for (std::string event : {"cycles", "cpu-cycles", "L1-icache-loads", "r3c", "event=0x3c"}) {
        for (const Scope& scope : {Scope::this_thread(), Scope::all_cpus()}) {
            EXPECT_EQ(count("cpu_core/" + event + "/", scope), 300U) << event;
            EXPECT_EQ(count("cpu_atom/" + event + "/u", scope), 50U) << event;
        }
    }
    EXPECT_EQ(named("cpu_atom/instructions/").attributes().config, 0x8'0000'0001U);
    EXPECT_EQ(error_of(Counter::open(named("cpu_atom/cycles/"), Scope::cpu(0), kernel)),
              "CPU 0 is not of the kind cpu_atom");
}

TEST_F(PerfHybrid, OneKindNeverPassesForTheWhole) {
    EXPECT_THAT(error_of(Builder::named("mem-loads", kernel)),
                testing::HasSubstr("cpu_atom/mem-loads/"));
    kernel.atom_lacks_events = true;
    EXPECT_EQ(Counter::open(named("cycles"), {}, kernel).error().cause, Cause::kUnsupported);
    kernel.files[FakeKernel::kOnlineCpus] = "0-1";
    EXPECT_EQ(Builder::named("cpu_atom/cycles/", kernel).error().cause, Cause::kUnsupported);
}

TEST_F(PerfHybrid, AKernelThatCannotNameAKindCountsOnEachCpu) {
    kernel.knows_extended_types = false;
    EXPECT_EQ(count("cycles"), 350U);
}

TEST_F(PerfHybrid, GroupsAndThreadCountersAddUpTheKinds) {
    Group group = must(Group::open({named("page-faults"), named("cycles")}, {}, kernel));
    Group bound = must(Group::open({named("cycles"), named("cpu_atom/branches/")}, {}, kernel));
    ThreadCounter own = must(ThreadCounter::open(named("cycles"), kernel));
    must(group.enable());
    must(bound.enable());
    must(own.enable());
    kernel.run(0, 300, 100);
    kernel.run(2, 50, 100);
    for (const Reading& reading : must(group.read())) EXPECT_EQ(must(reading.value()), 350U);
    for (const Reading& reading : must(bound.read())) EXPECT_EQ(must(reading.value()), 50U);
    EXPECT_EQ(must(must(own.read()).value()), 350U);
}

TEST_F(PerfHybrid, ASamplerGetsTheSamplesOfEachKind) {
    Sampler sampler = must(Sampler::open(named("cycles").period(10), {}, 4096, kernel));
    must(sampler.enable());
    ASSERT_EQ(kernel.events.size(), 2U);
    for (FakeKernel::Event& event : kernel.events) {
        EXPECT_TRUE(event.sample({}));
        EXPECT_TRUE(sampler.try_read());
    }
    Sampler spread = must(
        Sampler::open(named("cpu_core/cycles/").period(10), Scope::this_process(), 4096, kernel));
    EXPECT_EQ(spread.events().size(), 2U);
}

}  // namespace
}  // namespace sonde::test
