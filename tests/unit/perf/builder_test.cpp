#include "sonde/perf.hpp"
#include "sonde/perf/fake_kernel.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using namespace perf;
using testing::ElementsAre;
using testing::HasSubstr;

struct PerfNames : testing::Test {
    PerfNames() {
        for (const auto& [name, content] : std::map<std::string, std::string>{
                 {"cpu/type", "4"},
                 {"cpu/format/event", "config:0-7,32-35"},
                 {"cpu/format/umask", "config:8-15"},
                 {"cpu/format/edge", "config:18"},
                 {"cpu/format/ldlat", "config1:0-15"},
                 {"cpu/format/new", "config3:0"},
                 {"cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
                 {"cpu/events/open", "event=1,umask=?"},
                 {"power/type", "23"},
                 {"power/cpumask", "1"},
                 {"power/format/event", "config:0-7"},
                 {"power/events/energy-pkg", "event=0x02"},
                 {"power/events/energy-pkg.unit", "Joules"},
                 {"power/events/energy-pkg.scale", "2.5e-10"}})
            kernel.files["/sys/bus/event_source/devices/" + name] = content;
        kernel.files["/sys/kernel/tracing/events/sched/sched_switch/id"] = "316";
    }
    perf_event_attr parse(std::string_view name) {
        return must(Builder::named(name, kernel)).attributes();
    }
    Error refusal(std::string_view name) {
        auto event = Builder::named(name, kernel);
        return event ? Error{"no error"} : event.error();
    }
    FakeKernel kernel;
};

/// The numbers are those that `perf stat -vv` prints.
TEST_F(PerfNames, GiveTheKernelsNumbers) {
    for (const auto& [name, type, config] :
         std::vector<std::tuple<std::string, uint32_t, uint64_t>>{
             {"cycles", 0, 0},
             {"cpu-cycles", 0, 0},
             {"cache-misses:u", 0, 3},
             {"branch-misses", 0, 5},
             {"ref-cycles", 0, 9},
             {"task-clock", 1, 1},
             {"faults", 1, 2},
             {"cs", 1, 3},
             {"cgroup-switches", 1, 11},
             {"sched:sched_switch", 2, 316},
             {"sched:sched_switch:k", 2, 316},
             {"L1-dcache-loads", 3, 0},
             {"L1-dcache-load-misses", 3, 0x10000},
             {"LLC-stores", 3, 0x102},
             {"dTLB-prefetch-misses", 3, 0x10203},
             {"branch-load-misses", 3, 0x10005},
             {"l1i-misses", 3, 0x10001},
             {"r01c2", 4, 0x1c2},
             {"cpu/event=0x1c2,umask=3,edge/", 4, 0x1000403c2},
             {"cpu/config=77/u", 4, 77},
             {"cpu/mem-loads,umask=2/:pp", 4, 0x2cd},
             {"mem-loads:u", 4, 0x1cd},
             {"cpu/open,umask=1/", 4, 0x101}})
        EXPECT_EQ(std::pair(parse(name).type, uint64_t{parse(name).config}),
                  std::pair(type, config))
            << name;
    EXPECT_EQ(parse("mem-loads").config1, 3U);
    EXPECT_EQ(parse("cpu/event=1,period=1000/").sample_period, 1000U);
    EXPECT_TRUE(parse("cpu/event=1,freq=99/").freq);
    EXPECT_EQ(parse("page-faults/period=10/u").sample_period, 10U);
    EXPECT_EQ(parse("sched:sched_switch/period=10/").config, 316U);
    EXPECT_EQ(must(Builder::named("cpu/event=1,name=mine/", kernel)).name(), "mine");
}

TEST_F(PerfNames, OfBreakpoints) {
    auto fields = [&](std::string_view name) {
        perf_event_attr a = parse(name);
        return std::tuple(a.type, uint64_t{a.bp_addr}, uint64_t{a.bp_len}, a.bp_type,
                          a.exclude_kernel != 0);
    };
    EXPECT_EQ(fields("mem:0x1000"), std::tuple(5U, 0x1000U, 4U, 3U, false));
    EXPECT_EQ(fields("mem:0x1000/8:w:u"), std::tuple(5U, 0x1000U, 8U, 2U, true));
    EXPECT_EQ(fields("mem:4096:x"), std::tuple(5U, 0x1000U, sizeof(void*), 4U, false));
    EXPECT_EQ(fields("mem:0x10:u"), std::tuple(5U, 0x10U, 4U, 3U, true));
}

TEST_F(PerfNames, Modifiers) {
    auto excluded = [&](const std::string& modifiers) {
        perf_event_attr a = parse("cycles" + modifiers);
        return std::string(a.exclude_user ? "u" : "") + (a.exclude_kernel ? "k" : "") +
               (a.exclude_hv ? "h" : "") + (a.exclude_guest ? "G" : "") +
               (a.exclude_host ? "H" : "") + (a.exclude_idle ? "I" : "");
    };
    EXPECT_THAT((std::array{excluded(""), excluded(":u"), excluded(":k"), excluded(":uk"),
                            excluded(":GI"), excluded(":H"), excluded(":pp")}),
                ElementsAre("", "kh", "uh", "h", "HI", "G", ""));
    perf_event_attr all = parse("cycles:ppSDe");
    EXPECT_TRUE(all.precise_ip == 2 && all.pinned && all.exclusive &&
                all.sample_type == PERF_SAMPLE_READ);
    EXPECT_TRUE(parse("cycles:P").precise_ip == 0);
    kernel.has_counters = true;
    kernel.fail_next(FakeKernel::Call::kOpen, EOPNOTSUPP);
    EXPECT_TRUE(parse("cycles:P").precise_ip == 2);
}

TEST_F(PerfNames, AUnitOfASocketHasItsScaleAndCountsOnItsOwnCpus) {
    Builder energy = must(Builder::named("power/energy-pkg/", kernel));
    EXPECT_EQ(std::pair(energy.scale(), energy.unit()), std::pair(2.5e-10, std::string("Joules")));
    kernel.is_root = true;
    Counter counter = must(Counter::open(energy, Scope::all_cpus(), kernel));
    ASSERT_EQ(kernel.events.size(), 1U);
    EXPECT_EQ(kernel.events[0].target.cpu, 1);
}

TEST_F(PerfNames, BadOnesAreRefusedWithTheCause) {
    for (const auto& [name, text] : std::vector<std::pair<std::string, std::string>>{
             {"", "from 1 to 4096"},
             {std::string(5000, 'a'), "from 1 to 4096"},
             {"cyclez", "\"cyclez\": there is no such event"},
             {"cycles-", "no such event"},
             {"LLC-nothing", "no such event"},
             {"cycles:x", "no set of modifiers"},
             {"cycles:pppp", "no set of modifiers"},
             {"cpu/event=1", "PMU/TERM=VALUE"},
             {"../type/", "PMU's name"},
             {"cpu/..x=1/", "is no term"},
             {"cpu/evnt=1/", "no term or event evnt"},
             {"cpu/event=z/", "takes a number"},
             {"cpu/umask=256/", "only 8 bits"},
             {"cpu/open/", "needs a value for umask"},
             {"mem:here", "mem:ADDRESS"},
             {"cs/edge/", "but not edge"},
             {"sched:sched_*", "without wildcards"},
             {std::string("cs\0x", 4), "no such event"}}) {
        EXPECT_THAT(refusal(name).message, HasSubstr(text));
        EXPECT_EQ(refusal(name).cause, Cause::kInvalid) << name;
    }
    for (const char* name : {"gpu/event=1/", "sched:nothing", "cpu/new=1/"})
        EXPECT_EQ(refusal(name).cause, Cause::kUnsupported) << name;
    kernel.files["/sys/kernel/tracing/events/sched/secret/format"] = "";
    EXPECT_EQ(refusal("sched:secret").cause, Cause::kPermission);
    std::erase_if(kernel.files,
                  [](const auto& file) { return file.first.starts_with("/sys/kernel"); });
    EXPECT_THAT(refusal("sched:sched_switch").message, HasSubstr("mount -t tracefs"));
}

TEST_F(PerfNames, AnEventMadeByTypeHasANameThatGivesItAgain) {
    for (const Builder& event :
         {Builder::hardware(PERF_COUNT_HW_BRANCH_MISSES),
          Builder::software(PERF_COUNT_SW_PAGE_FAULTS_MAJ),
          Builder::cache(PERF_COUNT_HW_CACHE_LL, PERF_COUNT_HW_CACHE_OP_PREFETCH,
                         PERF_COUNT_HW_CACHE_RESULT_ACCESS),
          Builder::cache(PERF_COUNT_HW_CACHE_DTLB, PERF_COUNT_HW_CACHE_OP_WRITE,
                         PERF_COUNT_HW_CACHE_RESULT_MISS),
          Builder::raw(0xabc), Builder::breakpoint(Access::kReadWrite, 0x40, 4)})
        EXPECT_EQ(std::memcmp(&event.attributes(),
                              &must(Builder::named(event.name(), kernel)).attributes(),
                              sizeof(perf_event_attr)),
                  0)
            << event.name();
    EXPECT_EQ(Builder::tracepoint(7).name(), "tracepoint/config=7/");
    EXPECT_EQ(Builder({.type = 9, .config = 17}).name(), "type9/config=0x11/");
    EXPECT_EQ(Builder::software(PERF_COUNT_SW_TASK_CLOCK).unit(), "ns");
    EXPECT_TRUE(Builder::tracepoint(7).needs_kernel() &&
                Builder::software(PERF_COUNT_SW_CPU_MIGRATIONS).needs_kernel());
}

TEST(PerfLists, SplitOnlyBetweenEvents) {
    EXPECT_THAT(split_names("a,cpu/x=1,y=2/u,mem:0x10/8:w,{b,mem:1/2,c/d,e/}:u,f"),
                ElementsAre("a", "cpu/x=1,y=2/u", "mem:0x10/8:w", "{b,mem:1/2,c/d,e/}:u", "f"));
    FakeKernel kernel;
    kernel.files[FakeKernel::kOnlineCpus] = "0-2,5,7-8";
    EXPECT_THAT(must(online_cpus(kernel)), ElementsAre(0, 1, 2, 5, 7, 8));
    kernel.files[FakeKernel::kOnlineCpus] = "0-x";
    EXPECT_THAT(error_of(online_cpus(kernel)), HasSubstr("Is /sys mounted?"));
}

}  // namespace
}  // namespace sonde::test
