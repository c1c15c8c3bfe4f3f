#include <latch>
#include <thread>

#include "engines/perf/in_process_engine.hpp"
#include "formats/catalog/catalog.hpp"
#include "machine.hpp"
#include "os/clock.hpp"
#include "profile/costs.hpp"
#include "sonde/sonde.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using engines::InProcessPerfOptions;
using testing::HasSubstr;

constexpr InProcessPerfOptions kAutomatic{interval_of(99), false, true};
constexpr InProcessPerfOptions kByName{interval_of(99), false, false};

uint64_t locked_by(const Machine& kernel) {
    uint64_t total = 0;
    for (const Machine::Event& event : kernel.events) total += event.ring_size();
    return total;
}

TEST(InProcessPerf, SixtyFourCpusStayWithinTheBudgetAndAreNotChosenAutomatically) {
    Machine kernel;
    kernel.files[Machine::kOnlineCpus] = "0-63";
    EXPECT_THAT(error_of(open_in_process_events(kAutomatic, kernel)), HasSubstr("locked memory"));
    EXPECT_TRUE(kernel.events.empty());
    engines::InProcessEvents events = must(open_in_process_events(kByName, kernel));
    EXPECT_EQ(events.rings.size(), 64U);
    EXPECT_EQ(locked_by(kernel), engines::kMaxInProcessRings);
    EXPECT_EQ(events.stack_copy, 32 * kKiB);

    std::latch done(1);
    std::vector<std::jthread> threads;
    threads.reserve(16);
    for (int i = 0; i < 16; i++) threads.emplace_back([&] { done.wait(); });
    EXPECT_THAT(error_of(open_in_process_events(kByName, kernel)),
                HasSubstr("on 64 CPUs would need"));
    done.count_down();
}

TEST(InProcessPerf, RingsShrinkToTheLockedMemoryLeftButOnlySoFar) {
    Machine kernel;
    kernel.lockable = 600 * kKiB;
    EXPECT_EQ(must(open_in_process_events(kAutomatic, kernel)).stack_copy, 32 * kKiB);
    kernel.lockable = 300 * kKiB;
    EXPECT_THAT(error_of(open_in_process_events(kAutomatic, kernel)), HasSubstr("ulimit -l"));
    EXPECT_EQ(kernel.lockable, 300 * kKiB);
}

TEST(InProcessPerf, TheProbeOpensNothingAndTellsTheCause) {
    Machine kernel;
    EXPECT_FALSE(must(engines::probe_in_process_perf(kernel)));
    kernel.is_root = true;
    EXPECT_TRUE(must(engines::probe_in_process_perf(kernel)));
    EXPECT_TRUE(kernel.events.empty());
    kernel.is_old = true;
    EXPECT_THAT(error_of(engines::probe_in_process_perf(kernel)), HasSubstr("Linux 5.13"));
}

TEST(InProcessPerf, AThreadWithTwoEventsOnOneCpuCountsOnce) {
    Machine kernel;
    EventLog log;
    tracking::Tracker tracker(log, {});
    uint32_t pid = in_process::own_pid();
    engines::InProcessPerfEngine engine(pid, kByName, kernel);
    tracker.attach({pid, pid}, "test");
    engine.set_interval(kMillisecond);
    must(engine.start(tracker));
    auto sample = [&](int cpu, uint64_t event) {
        kernel.find(cpu, true).write(RecordBytes(PERF_RECORD_SAMPLE)
                                         .halves(pid, pid)
                                         .word(monotonic_now())
                                         .word(event)
                                         .word(0)
                                         .word(0)
                                         .done());
    };
    for (int i = 0; i < 3; i++) sample(0, 10), sample(0, 20), sample(1, 21);
    engine.stop();
    EXPECT_EQ(log.all<journal::SampleEvent>().size(), 6U);
}

std::string start_error(sonde_status expected, const std::function<void(sonde_options&)>& change) {
    sonde_options options = sonde_default_options();
    change(options);
    EXPECT_EQ(sonde_start(&options), expected);
    return sonde_last_error();
}

TEST(Api, BadOptionsAreRefusedWithTheirCauseAndErrnoIsKept) {
    auto refusal = [](auto change) { return start_error(SONDE_ERROR_ARGUMENT, change); };
    EXPECT_THAT(refusal([](auto& o) { o.size = 0; }), HasSubstr("sonde_default_options"));
    EXPECT_THAT(refusal([](auto& o) { o.rate = -1; }), HasSubstr("rate"));
    EXPECT_THAT(refusal([](auto& o) { o.engine = 9; }), HasSubstr("engine 9"));
    EXPECT_THAT(refusal([](auto& o) { o.flags = 64; }), HasSubstr("flags"));
    EXPECT_THAT(refusal([](auto& o) { o.rotate_seconds = 5; }), HasSubstr("needs an output"));
    std::string path = "/" + std::string(1000, 'x') + "/x.pb.gz";
    errno = 77;
    EXPECT_THAT(start_error(SONDE_ERROR_OUTPUT, [&](auto& o) { o.output = path.c_str(); }),
                HasSubstr("name too long"));
    EXPECT_EQ(sonde_stop(), SONDE_ERROR_STATE);
    EXPECT_EQ(errno, 77);
}

TEST(Api, StructsOfALaterReleaseWorkUnlessTheyAskForSomethingNew) {
    struct {
        sonde_options known = sonde_default_options();
        uint64_t later = 1;
    } options;
    options.known.size = sizeof options;
    EXPECT_EQ(sonde_start(&options.known), SONDE_ERROR_ARGUMENT);
    options.later = 0;
    ASSERT_EQ(sonde_start(&options.known), SONDE_OK);
    EXPECT_EQ(sonde_start(nullptr), SONDE_ERROR_STATE);
    struct {
        sonde_stats known;
        uint64_t later = 1;
    } stats;
    EXPECT_EQ(sonde_get_stats(&stats.known, sizeof stats), SONDE_OK);
    EXPECT_EQ(stats.later, 0U);
    stats.known.rate = -1;
    EXPECT_EQ(sonde_get_stats(&stats.known, offsetof(sonde_stats, rate)), SONDE_OK);
    EXPECT_EQ(stats.known.rate, -1);
    EXPECT_EQ(sonde_stop(), SONDE_OK);
}

// Programs that were compiled against the first release rely on these.
static_assert(offsetof(sonde_options, flags) == 52 && offsetof(sonde_stats, files_failed) == 88);

std::string label(const char* key) {
    std::array<char, SONDE_LABEL_VALUE_SIZE> value{};
    sonde_get_label(key, value.data());
    return value.data();
}

TEST(Api, LabelsOfEveryLengthComeBackAndLimitsAreErrors) {
    std::jthread([] {
        for (size_t size = 0; size <= 255; size++) {
            std::string value;
            while (value.size() < size) value += static_cast<char>(1 + (size + value.size()) % 255);
            ASSERT_EQ(sonde_set_label("key", value.c_str()), SONDE_OK);
            ASSERT_EQ(label("key"), value);
        }
        EXPECT_EQ(sonde_set_label("key", std::string(256, 'x').c_str()), SONDE_ERROR_LIMIT);
        EXPECT_EQ(label("key"), "");
        for (const std::string& key : {std::string(), std::string("a=b"), std::string(64, 'k')})
            EXPECT_EQ(sonde_set_label(key.c_str(), "x"), SONDE_ERROR_ARGUMENT);
        for (int i = 1; i < 16; i++)
            EXPECT_EQ(sonde_set_label(std::to_string(i).c_str(), "x"), SONDE_OK);
        EXPECT_EQ(sonde_set_label("one too many", "x"), SONDE_ERROR_LIMIT);
        {
            ScopedLabel inner("1", "inner");
            EXPECT_EQ(label("1"), "inner");
        }
        EXPECT_EQ(label("1"), "x");
        sonde_clear_labels();
        EXPECT_EQ(label("1"), "");
    }).join();
}

TEST(Api, AKeyIsItsTextNotItsAddress) {
    std::jthread([] {
        std::array<char, 32> key{};
        std::array names{"route", "routes", "rout", "roote", "trace_id_1", "trace_id_2", "route"};
        for (const char* name : names) {
            std::memcpy(key.data(), name, std::strlen(name) + 1);
            for (const char* value : {"first", name})
                EXPECT_EQ(sonde_set_label(key.data(), value), SONDE_OK);
        }
        for (const char* name : names) EXPECT_EQ(label(name), name);
    }).join();
}

TEST(Api, MarkersBeyondTheRateAreRefusedAndCounted) {
    Profiler profiler = must(Profiler::start());
    EXPECT_EQ(sonde_mark("", nullptr, 0), SONDE_ERROR_ARGUMENT);
    EXPECT_EQ(sonde_mark("x", nullptr, sonde_now() + 3600 * kSecond), SONDE_ERROR_ARGUMENT);
    EXPECT_EQ(sonde_mark("x", std::string(1024, 'x').c_str(), 0), SONDE_ERROR_LIMIT);
    uint64_t made = 0;
    for (int refused = 0; refused < 100; made++)
        refused += sonde_mark("x", nullptr, 0) == SONDE_ERROR_LIMIT ? 1 : 0;
    sonde_stats stats = must(profiler.stats());
    EXPECT_EQ(stats.lost_markers, 100U);
    EXPECT_EQ(stats.markers, made - 100);
}

/// It reads no CPU clock, since on a busy machine a thread that does can miss every tick.
[[gnu::noinline]] void burn(long rounds) {
    for (volatile long left = rounds; left > 0;) left = left - 1;
}

TEST(Api, EitherEngineSamplesThisProgram) {
    for (uint32_t engine : {SONDE_ENGINE_AUTO, SONDE_ENGINE_SIGNAL}) {
        sonde_options options = sonde_default_options();
        options.engine = engine;
        options.rate = 1000;
        Profiler profiler = must(Profiler::start(options));
        ScopedLabel label("test", "yes");
        while (must(profiler.stats()).samples < 20) burn(20'000'000);
        std::string bytes = must(profiler.serialize("pb.gz"));
        MemoryInput input(as_bytes(bytes));
        auto profile = std::get<profile::Profile>(must(formats::load(input)));
        EXPECT_NE(profile.strings.find("sonde::test::(anonymous namespace)::burn(long)"), kNone);
        EXPECT_NE(profile.label_sets.find(std::string_view("test\0yes\0", 9)), kNone);
    }
}

}  // namespace
}  // namespace sonde::test
