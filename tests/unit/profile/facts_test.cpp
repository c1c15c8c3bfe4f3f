#include "../support.hpp"
#include "formats/catalog/catalog.hpp"
#include "journal/journal.hpp"
#include "profile/merge.hpp"
#include "profile/migration.hpp"
#include "profile/stacks.hpp"
#include "tracking/tracker.hpp"

namespace sonde::test::facts {
namespace {

using journal::EngineId;
using journal::Method;
using journal::WalkEnd;
using profile::Profile;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

/// Above the kernel's limit, so that no real process is ever scanned in their place.
constexpr uint32_t kShell = 5'000'000;
constexpr uint32_t kScript = 5'000'001;
constexpr std::string_view kPerfTitle = "perf, CPU clock at 1000 Hz";

Profile load(Bytes bytes) {
    MemoryInput input(bytes);
    formats::Loaded loaded = must(formats::load(input, {}));
    if (auto* raw_profile = std::get_if<profile::RawProfile>(&loaded))
        return apply_symbols(std::move(*raw_profile));
    return std::get<Profile>(std::move(loaded));
}

Profile save_and_load(const Profile& profile, std::string_view format_name) {
    MemoryOutput output;
    must(formats::format_named(format_name)->write(profile, {}, output));
    return load(output.bytes);
}

/// A recording of a shell, whose profiles pass through a journal.
struct Recorder {
    explicit Recorder(std::string_view title, Method method)
        : tracker(log, {.interval = kMillisecond, .engine = std::string(title), .method = method}) {
        tracker.exec({kShell, kShell, 1}, "sh");
    }

    void start_script() {
        tracker.exec({kScript, kScript, 2}, "ruby");
        tracker.set_engine(kScript, EngineId::kTimer, "timer for Ruby");
    }
    void sample(uint32_t pid, Nanoseconds cpu, WalkEnd end = WalkEnd::kRoot) {
        tracking::Moment moment{pid, pid, 3};
        tracker.sample(tracker.process_for_sample(moment), moment, {.end = end}, {cpu}, 0);
    }
    /// The system says that the period used a second of CPU time, some of it in the kernel.
    Profile end_period() {
        log.write(journal::UsageEvent{4, kSecond, kSecond / 10});
        log.write(journal::EndEvent{4});
        MemoryOutput output;
        journal::JournalWriter writer(output);
        for (const journal::Event& event : std::exchange(log.events, {})) writer.write(event);
        must(writer.flush());
        return load(output.bytes);
    }

    EventLog log;
    tracking::Tracker tracker;
};

std::string summary_of(const Profile& profile) {
    std::string text;
    for (const std::string& line : formats::summarize(profile, 0)) text += line + "\n";
    return text;
}

TEST(Facts, TheMethodSurvivesEachFormatWhateverTheTitleSays) {
    for (Method method : {Method{EngineId::kEtw, true, false}, {EngineId::kPerf, false, true}}) {
        Recorder recorder("suspend at 5 Hz", method);
        recorder.sample(kShell, kSecond / 2);
        Profile profile = recorder.end_period();
        EXPECT_EQ(profile.recording.method, method);
        for (std::string_view name : {"firefox", "pprof"})
            EXPECT_EQ(save_and_load(profile, name).recording.method, method) << name;
        EXPECT_THAT(summary_of(profile),
                    HasSubstr(method.samples_one_mode ? "modifiers leave out"
                                                      : "while interrupts were off"));
    }
}

TEST(Facts, ACutKeepsItsCauseInEachFormatWhateverItsTextSays) {
    Recorder recorder("", {EngineId::kPerfRecord});
    recorder.sample(kShell, kSecond);
    Profile profile = recorder.end_period();
    profile.stacks[0].frame = add_cut_frame(profile, {WalkEnd::kStackCopy, "in other words"});
    for (std::string_view name : {"firefox", "pprof"}) {
        EXPECT_THAT(summary_of(save_and_load(profile, name)),
                    HasSubstr("cut: 1 stack (100.0%): in other words. To get them whole: perf "
                              "record --call-graph dwarf,65528"))
            << name;
    }
}

TEST(Facts, AFunctionThatIsOnlyNamedLikeACutIsNone) {
    Recorder recorder(kPerfTitle, {EngineId::kPerf});
    recorder.sample(kShell, kSecond);
    Profile profile = recorder.end_period();
    profile.stacks[0].frame = add_label_frame(profile, "[cut: no unwind info]");
    EXPECT_EQ(formats::count_samples(profile).cut, 0U);
}

TEST(Facts, MergedProfilesKeepTheirCutsAndTheMethodThatTheyShare) {
    auto record = [](std::string_view title, EngineId engine, WalkEnd end) {
        Recorder recorder(title, {engine});
        recorder.sample(kShell, kSecond / 2, end);
        return recorder.end_period();
    };
    Profile all = record("signal at 10 Hz", EngineId::kSignal, WalkEnd::kRoot);
    must(merge(all, record("signal at 20 Hz", EngineId::kSignal, WalkEnd::kNoUnwindInfo)));
    EXPECT_EQ(formats::count_samples(all).cut, 1U);
    EXPECT_EQ(all.recording.method.engine, EngineId::kSignal);
    must(merge(all, record(kPerfTitle, EngineId::kPerf, WalkEnd::kRoot)));
    EXPECT_EQ(all.recording.method.engine, EngineId::kUnknown);
}

TEST(Facts, OnlyThePeriodsInWhichAScriptLivesNameItsEngine) {
    Recorder recorder(kPerfTitle, {EngineId::kPerf});
    recorder.start_script();
    std::string both = format("{}; timer for Ruby", kPerfTitle);
    EXPECT_EQ(recorder.end_period().recording.engine, both);
    recorder.tracker.begin_period(0, 0);
    recorder.tracker.exit({kScript, kScript, 3});
    EXPECT_EQ(recorder.end_period().recording.engine, both);
    recorder.tracker.begin_period(0, 0);
    EXPECT_EQ(recorder.end_period().recording.engine, kPerfTitle);
}

TEST(Facts, MissingTimeIsExplainedByTheEngineThatSampledMost) {
    auto summary = [](Nanoseconds shell, Nanoseconds script) {
        Recorder recorder(kPerfTitle, {EngineId::kPerf});
        recorder.start_script();
        recorder.sample(kShell, shell);
        recorder.sample(kScript, script);
        return summary_of(save_and_load(recorder.end_period(), "firefox"));
    };
    auto blames_timer = HasSubstr("ended before they were found");
    auto blames_perf = HasSubstr("in the kernel, which this user may not sample");
    EXPECT_THAT(summary(kMillisecond, kSecond / 2), AllOf(blames_timer, Not(blames_perf)));
    EXPECT_THAT(summary(kSecond / 2, kMillisecond), AllOf(blames_perf, Not(blames_timer)));
}

TEST(Migration, ReadsTheTitlesOfTheFirstRelease) {
    using enum EngineId;
    for (auto [title, method] : std::vector<std::pair<std::string_view, Method>>{
             {"", {}},
             {"several engines or rates", {}},
             {"perf, cycles at 1000 Hz", {kPerf}},
             {"perf, cpu-clock:u at 99 Hz, user only", {kPerf, false, true}},
             {"perf, signal:signal_deliver, period 1", {kPerf, true}},
             {"perf.data, cycles:P, period 10,000", {kPerfRecord, true}},
             {"perf, CPU clock at 99 Hz; signal at 99 Hz, as perf is denied", {kSignal}},
             {"signal at 99 Hz, as a child may be too short for perf; perf, CPU clock at 99 Hz",
              {kSignal}},
             {"perf, CPU clock at 1000 Hz; suspend for Ruby", {kSuspend}},
             {"ETW at 1000 Hz, Windows 10.0.19045", {kEtw}}})
        EXPECT_EQ(profile::migrate_method(title), method) << title;
}

TEST(Migration, FindsTheCutsInAFileThatHasOnlyNames) {
    Profile profile = load(as_bytes(
        "main;a 4\n[cut: no unwind info];b 2\n[cut: a newer cause];c 2\n[cut: no permission to "
        "sample] 8\n"));
    std::vector<std::string> lines = formats::summarize(profile, 0);
    EXPECT_THAT(lines, Contains("cut: 2 stacks (25.0%): no unwind info"));
    EXPECT_THAT(lines, Contains("cut: 2 stacks (25.0%): a newer cause"));
    EXPECT_THAT(lines, Contains("unsampled: 8 (50.0%): no permission to sample"));
}

TEST(Facts, AnErrorKeepsItsContextApartFromItsReason) {
    Error plain{"a: b", ENOENT};
    EXPECT_EQ(plain.context(), "");
    EXPECT_EQ(plain.reason(), "a: b");
    Error placed = within("sched: x", plain);
    EXPECT_EQ(placed.message, "sched: x: a: b");
    EXPECT_EQ(placed.context(), "sched: x");
    EXPECT_EQ(placed.reason(), "a: b");
    EXPECT_EQ(placed.code, ENOENT);
}

}  // namespace
}  // namespace sonde::test::facts
