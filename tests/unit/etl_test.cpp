#include "import/etl/etl.hpp"

#include "base/gzip.hpp"
#include "debuginfo/servers/nt_symbol_path.hpp"
#include "decoders/etl/log.hpp"
#include "decoders/etl/xpress.hpp"
#include "etl_writer.hpp"
#include "os/environment.hpp"
#include "stacks.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint32_t kProcessId = 100;
constexpr uint32_t kTid = 104;
constexpr uint64_t kApp = 0x400000;
constexpr uint64_t kNtdll = 0x70000000;

/// For each width of pointers.
struct Etl : testing::TestWithParam<size_t> {
    Etl() {
        // The lists come a while after the start.
        log.process(20, 3, kProcessId, "app.exe");
        log.thread(20, 3, kProcessId, kTid);
        log.image(20, 3, kProcessId, kApp, R"(\Device\HarddiskVolume2\app.exe)");
        log.image(20, 3, kProcessId, kNtdll, R"(\??\C:\Windows\ntdll.dll)");
        log.image(20, 3, 0, log.kernel(0), R"(\SystemRoot\ntoskrnl.exe)");
    }
    Result<> read(Bytes bytes) {
        MemoryInput input(bytes);
        SONDE_ASSIGN(profile::RawProfile raw_profile, etl::read(input, options));
        result = apply_symbols(std::move(raw_profile));
        return {};
    }
    std::vector<std::string> stacks() {
        must(read(log.done()));
        return stacks_of(result);
    }

    EtlWriter log{GetParam()};
    etl::Options options;
    profile::Profile result;
};
INSTANTIATE_TEST_SUITE_P(Width, Etl, testing::Values(4, 8));

TEST_P(Etl, ALiveRecordingKeepsItsRootsAndTheirChildrenFromItsStartOn) {
    // The writer's clock reads a second at its time 0.
    auto at = [](Nanoseconds time) { return kSecond + time * kMillisecond; };
    auto run = [&](uint64_t time, uint32_t pid, std::string_view name, uint32_t parent) {
        log.process(time, 1, pid, name, parent);
        log.thread(time, 1, pid, pid + 4);
        log.sample(time + 1, pid + 4, kApp);
        log.process(time + 2, 2, pid, name, parent);
    };
    log.process(20, 3, 500, "older child", kProcessId);
    log.thread(20, 3, 500, 504);
    for (uint64_t time : {25, 35}) log.sample(time, kTid, kApp);
    log.sample(35, 504, kApp);
    run(40, 200, "child", kProcessId);
    run(50, 200, "stranger with its id", 4);
    run(60, 300, "stranger's child", 200);
    run(70, 400, "second run", 4);
    // A busy machine can take seconds to return from creating a process.
    etl::Live live{{.start = at(30), .interval = kMillisecond},
                   {{kProcessId, at(0)}, {400, at(3000)}}};
    options.live = &live;
    must(read(log.done()));
    std::vector<std::pair<std::string, Nanoseconds>> sampled;
    for (const profile::Thread& thread : result.threads) {
        for (Nanoseconds time : thread.samples.time)
            sampled.emplace_back(result.processes[thread.process].name, time / kMillisecond);
    }
    using testing::Pair;
    EXPECT_THAT(sampled,
                ElementsAre(Pair("app.exe", 5), Pair("child", 11), Pair("second run", 41)));
    EXPECT_EQ(result.processes.size(), 3);
}

TEST_P(Etl, KernelAndUserPartsAreJoinedAndIdleSamplesAreLeftOut) {
    log.sample(5, kTid, log.kernel(0x10), 0, 1);
    log.stack(5, kProcessId, kTid, {log.kernel(0x10), log.kernel(0x21)});
    log.stack(5, kProcessId, kTid, {kApp + 0x30, kNtdll + 0x41});
    log.sample(6, kTid, kApp + 0x50);
    log.sample(7, kTid, kApp + 0x60);
    log.stack(7, kProcessId, kTid, {kApp + 0x60, 0x5001});
    log.sample(8, 0, log.kernel(0x70));
    log.sample(9, 0, log.kernel(0x80), 2);
    EXPECT_THAT(stacks(),
                ElementsAre("ntdll.dll+0x40;app.exe+0x30;ntoskrnl.exe+0x20;ntoskrnl.exe+0x10",
                            "[cut: no call graph];app.exe+0x50",
                            "[cut: no unwind info];[unknown];app.exe+0x60",
                            "[cut: no call graph];ntoskrnl.exe+0x80"));
    const profile::Thread& thread = result.threads[0];
    EXPECT_THAT(thread.samples.time,
                ElementsAre(5 * kMillisecond, 6 * kMillisecond, 7 * kMillisecond));
    EXPECT_EQ(result.frames[result.stacks[thread.samples.stack[0]].frame].category,
              profile::Category::kKernel);
    EXPECT_TRUE(result.processes[0].has_main_thread(kTid));
    EXPECT_EQ(result.recording.engine, "ETW at 1000 Hz, Windows 10.0.19045");
    EXPECT_EQ(result.recording.wall_start, 1'577'836'800 * kSecond);
    EXPECT_EQ(result.libraries[0].path, R"(C:\Windows\ntdll.dll)");
    EXPECT_EQ(result.libraries[0].code_id, "5E0BE10010000");
    EXPECT_EQ(result.libraries[0].cpu, journal::Cpu::kUnknown);
}

TEST_P(Etl, AKeyMeansTheStackThatIsNextDefinedForIt) {
    for (uint64_t time : {1, 2, 4}) {
        log.sample(time, kTid, kApp);
        log.stack(time, kProcessId, kTid, {77}, 0x1826);
    }
    log.event(3, 0x1823, log.fields().pointers({77, kApp + 1, kNtdll + 1}), 1);
    log.event(9, 0x1824, log.fields().pointers({77, kApp + 2, kNtdll + 1}));
    EXPECT_THAT(stacks(), ElementsAre("ntdll.dll+0x0;app.exe+0x1", "ntdll.dll+0x0;app.exe+0x1",
                                      "ntdll.dll+0x0;app.exe+0x2"));
}

TEST_P(Etl, AUserStackThatComesLateServesAllOfOneVisitToTheKernel) {
    for (uint64_t time : {1, 3, 4}) {
        log.sample(time, kTid, log.kernel(time));
        log.stack(time, kProcessId, kTid, {log.kernel(time)});
    }
    log.sample(2, kTid, kNtdll + 2);
    log.stack(2, kProcessId, kTid, {kNtdll + 2});
    log.stack(4, kProcessId, kTid, {kNtdll + 4});
    EXPECT_THAT(stacks(),
                ElementsAre("[cut: no call graph];ntoskrnl.exe+0x1", "ntdll.dll+0x2",
                            "ntdll.dll+0x4;ntoskrnl.exe+0x3", "ntdll.dll+0x4;ntoskrnl.exe+0x4"));
}

TEST_P(Etl, ImagesAndIdsAreThoseOfTheSamplesTime) {
    log.image(30, 1, kProcessId, 0x900000, "a.dll");
    log.image(32, 2, kProcessId, 0x900000, "a.dll");
    log.image(34, 1, kProcessId, 0x900000, "b.dll");
    log.thread(36, 2, kProcessId, kTid);
    log.process(36, 2, kProcessId, "app.exe");
    log.process(38, 1, kProcessId, "next.exe");
    log.thread(38, 1, kProcessId, kTid, "Zoë");
    log.image(50, 4, kProcessId, 0x900000, "c.dll");
    for (uint64_t time : {29, 31, 33, 35, 37, 39}) log.sample(time, kTid, 0x900010);
    std::vector<std::string> leaves = stacks();
    for (std::string& leaf : leaves) leaf.erase(0, leaf.find(';') + 1);
    EXPECT_THAT(leaves, ElementsAre("[unknown]", "a.dll+0x10", "[unknown]", "b.dll+0x10",
                                    "b.dll+0x10", "c.dll+0x10"));
    ASSERT_EQ(result.threads.size(), 2U);
    EXPECT_EQ(std::tuple(result.threads[0].end, result.processes[0].end),
              std::tuple(36 * kMillisecond, 36 * kMillisecond));
    EXPECT_EQ(std::tuple(result.threads[1].name, result.processes[1].name),
              std::tuple("Zoë", "next.exe"));
}

TEST_P(Etl, ContextSwitchesGiveWaitingTimeAtTheStackOfTheWait) {
    options.marks_switches = true;
    log.event(0, 0xf49, log.fields().words({0, 5000, 10000}));
    log.change_cpu(0, 0, kTid);
    log.change_cpu(10, kTid, 0);
    log.change_cpu(40, 0, kTid);
    log.stack(40, kProcessId, kTid, {log.kernel(5), kNtdll + 6});
    log.change_cpu(41, kTid, 0, true);
    log.change_cpu(44, 0, kTid);
    log.sample(45, kTid, kApp);
    log.change_cpu(46, kTid, 0);
    log.thread(53, 4, kProcessId, kTid);
    EXPECT_THAT(stacks(), ElementsAre("ntdll.dll+0x6;ntoskrnl.exe+0x5",
                                      "[cut: no call graph];app.exe+0x0", "[cut: wait not seen]"));
    const profile::Thread& thread = result.threads[0];
    EXPECT_THAT(thread.samples.values[result.metric_named("wall")],
                ElementsAre(30'000'000, 3'500'000, 7'000'000));
    EXPECT_THAT(thread.samples.values[result.metric_named("cpu")], ElementsAre(0, 500'000, 0));
    ASSERT_EQ(thread.markers.size(), 3U);
    EXPECT_EQ(result.strings[thread.markers[1].text], "CPU 0, then preempted");
}

TEST_P(Etl, ASecondLogsEventsBecomeMarkersByEitherClock) {
    log.sample(120, kTid, kApp);
    for (auto [per_second, start] :
         {std::pair<uint64_t, uint64_t>{10'000'000, 0}, {3'000'000'000, 100}}) {
        EtlWriter user(8, 12, per_second, start);
        user.mark(130 - start, kProcessId, kTid, "Order", 1);
        user.mark(140 - start, kProcessId, kTid, "Paid", 0);
        user.mark(150 - start, kProcessId, kTid, "Order", 2);
        Buffer bytes = user.done();
        MemoryInput input(bytes);
        options.user_log = &input;
        must(read(log.done()));
        std::vector<std::tuple<std::string, std::string, Nanoseconds, std::optional<Nanoseconds>>>
            markers;
        for (const profile::Marker& marker : result.threads.at(0).markers)
            markers.emplace_back(result.strings[marker.name], result.strings[marker.text],
                                 marker.start, marker.end);
        EXPECT_EQ(
            markers,
            (decltype(markers){
                {"Shop/Paid", "count=-3, who=Zoë 😀", 140 * kMillisecond, std::nullopt},
                {"Shop/Order", "count=-3, who=Zoë 😀", 130 * kMillisecond, 150 * kMillisecond}}));
        EXPECT_EQ(result.recording.losses[raw(journal::LossCause::kTraceEvents)], 12U);
    }
}

TEST_P(Etl, LostSamplesStayInTheTotal) {
    log = EtlWriter(GetParam(), 50);
    log.process(20, 3, kProcessId, "app.exe");
    log.thread(20, 3, kProcessId, kTid);
    for (uint64_t time = 21; time <= 28; time++) log.sample(time, kTid, kApp);
    EXPECT_EQ(stacks().back(), "[cut: no room for the sample]");
    // Eight of the ten events are samples.
    EXPECT_THAT(result.threads.back().samples.values[0], ElementsAre(40 * kMillisecond));
}

TEST_P(Etl, AFileCutAnywhereGivesWhatItHolds) {
    for (uint64_t time : {1, 2, 3}) log.sample(time, kTid, kApp, 0, 1);
    Buffer whole = log.done();
    ASSERT_TRUE(etl::recognizes(as_text(whole)));
    std::set<size_t> counts;
    for (size_t size = 0; size < whole.size(); size++) {
        Result<> status = read(Bytes(whole).first(size));
        ASSERT_TRUE(status || size < 400) << size;
        if (!status) continue;
        counts.insert(stacks_of(result).size());
        if (!stacks_of(result).empty()) {
            EXPECT_THAT(result.recording.warnings, Contains(HasSubstr("cut short")));
        }
    }
    EXPECT_THAT(counts, ElementsAre(0, 1, 2, 3));
}

/// MS-XCA's own examples.
TEST(Xpress, ExpandsLiteralsAndLongMatches) {
    auto expand = [](std::string_view hex, size_t buffer) {
        Buffer plain(buffer);
        return std::string(as_text(Bytes(plain).first(etl::expand_xpress(from_hex(hex), plain))));
    };
    EXPECT_EQ(expand("3f0000006162636465666768696a6b6c6d6e6f707172737475767778797a", 26),
              "abcdefghijklmnopqrstuvwxyz");
    std::string repeated;
    for (int i = 0; i < 100; i++) repeated += "abc";
    EXPECT_EQ(expand("ffffff1f61626317000fff2601", 300), repeated);
    EXPECT_EQ(expand("ffffff1f61626317000fff2601", 299), "abc");
    EXPECT_EQ(expand("ffffff1f6162631800", 300), "abc");
}

TEST(RealEtl, EventsAreCountedAsPerfViewCountsThem) {
    std::string folder = environment_variable("SONDE_TEST_DATA") + "/etl/";
    if (!file_size(folder + "net.4.5.2.x64.etl"))
        GTEST_SKIP() << "SONDE_TEST_DATA does not name PerfView's traces";
    for (std::string name : {"net.4.5.2.x64.etl", "net.4.5.x86.etl.gz"}) {
        etl::Log log;
        File file = must(File::open(folder + name));
        auto read = [&](Input& input) { return log.read(input, name); };
        must(name.ends_with(".gz") ? read_gzip(file, read) : read(file));
        std::map<std::string, uint64_t> counts{{"PerfInfo/Sample", log.hits.size()}};
        for (const etl::Log::Change& change : log.changes) {
            constexpr std::array<const char*, 3> kSubjects{"Process/", "Thread/", "Image/"};
            bool is_image = raw(change.subject) == 2;
            std::array steps{is_image ? "Load" : "Start", is_image ? "Unload" : "Stop", "DCStart",
                             "DCStop", ""};
            if (!is_image || change.name != 0)
                counts[kSubjects[raw(change.subject)] + std::string(steps[raw(change.step)])]++;
        }
        // PerfView's test leaves those out.
        counts.erase("Thread/DCStart");
        counts.erase("Thread/DCStop");
        std::string baseline =
            must(read_system_file(folder + name.substr(0, name.find(".etl")) + ".baseline.txt"));
        std::erase(baseline, '\r');
        EXPECT_EQ(counts.size(), 11U);
        for (const auto& [kind, count] : counts) {
            std::string line = format("COUNT Windows Kernel/{}:{}\n", kind, count);
            EXPECT_NE(baseline.find(line), std::string::npos) << name << ": " << line;
        }
        EXPECT_THAT(log.warnings, testing::IsEmpty());
    }
}

TEST(NtSymbolPath, GivesFoldersServersAndACache) {
    debuginfo::Options options;
    debuginfo::add_nt_symbol_path(
        R"(D:\pdb; SRV*C:\cache*\\share\store*https://a.example/s;;symsrv*symsrv.dll**http://b.example;cache*E:\)",
        options);
    EXPECT_THAT(options.windows_stores,
                ElementsAre(R"(D:\pdb)", R"(C:\cache)", R"(\\share\store)", R"(E:\)"));
    EXPECT_THAT(options.windows.urls, ElementsAre("https://a.example/s", "http://b.example"));
    EXPECT_EQ(options.windows.cache, R"(C:\cache)");
}

}  // namespace
}  // namespace sonde::test
