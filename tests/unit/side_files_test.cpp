#include "base/byte_writer.hpp"
#include "profile/building/builder.hpp"
#include "support.hpp"
#include "tracking/module.hpp"
#include "tracking/side_files/parsers.hpp"

namespace sonde::test {
namespace {

using namespace side_files;
using journal::CodeEvent;
using testing::ElementsAre;
using testing::HasSubstr;

std::string text_of(const CodeEvent& code) {
    return format("{} {:x}+{:x} from {:x} at {}", code.name, code.start, code.size, code.moved_from,
                  code.time);
}

TEST(PerfMap, SkipsOtherLinesAndLeavesAnUnfinishedOne) {
    std::string_view whole = "10 2 a b\n0x20 0xf c\r\nnonsense\n30 1\n-1 2 d\n\n";
    std::vector<std::string> seen;
    EXPECT_EQ(parse_perf_map(std::string(whole) + "40 1 unfini",
                             [&](const CodeEvent& code) { seen.push_back(text_of(code)); }),
              whole.size());
    EXPECT_THAT(seen, ElementsAre("a b 10+2 from 0 at 0", "c 20+f from 0 at 0"));
}

TEST(MarkerFile, SkipsTimesThatCannotBe) {
    std::vector<std::string> seen;
    parse_markers("5 7 good\n7 5 backwards\n1 9223372036854775808 endless\n",
                  [&](const journal::MarkerEvent& marker) { seen.push_back(marker.name); });
    EXPECT_THAT(seen, ElementsAre("good"));
}

/// As tools/perf/Documentation/jitdump-specification.txt lays it out.
Buffer jitdump_of_a_load_and_a_move() {
    Buffer file;
    auto put = [&](std::initializer_list<uint64_t> words) {
        for (uint64_t word : words) append_fixed(file, word);
    };
    put({0x4a695444 | 1UL << 32, 40 | 62UL << 32, 0, 0, 0});
    put({0 | 64UL << 32, 111, 0, 0x1000, 0x1000, 4, 1});
    append(file, as_bytes(std::string_view("fib\0code", 8)));
    put({99 | 24UL << 32, 150, 0});
    put({1 | 64UL << 32, 222, 0, 0x2000, 0x1000, 0x2000, 4, 1});
    return file;
}

TEST(Jitdump, ReadsTheSameHoweverTheFileGrows) {
    Buffer file = jitdump_of_a_load_and_a_move();
    for (size_t step = 1; step <= file.size(); step++) {
        Jitdump parser;
        std::vector<std::string> seen;
        size_t used = 0;
        for (size_t size = 0; size < file.size() + 2 * step; size += step) {
            used +=
                must(parser.parse(Bytes(file).first(std::min(size, file.size())).subspan(used),
                                  [&](const CodeEvent& code) { seen.push_back(text_of(code)); }));
        }
        EXPECT_THAT(seen, ElementsAre("fib 1000+4 from 0 at 111", " 2000+4 from 1000 at 222"));
    }
}

TEST(Jitdump, RefusesAnotherFormatAndARecordThatWouldNeverEnd) {
    Buffer file = jitdump_of_a_load_and_a_move();
    auto ignore = [](const CodeEvent&) {};
    EXPECT_THAT(error_of(Jitdump().parse(Bytes(file).subspan(1), ignore)),
                HasSubstr("not a jitdump"));
    Jitdump parser;
    must(parser.parse(file, ignore));
    EXPECT_THAT(error_of(parser.parse(Buffer(16), ignore)), HasSubstr("a record of 0 bytes"));
}

/// The names of samples at one address of JIT code, at the times 100, 200 and 300.
std::vector<std::string> names_under(std::initializer_list<CodeEvent> codes) {
    profile::Builder builder;
    builder.write(journal::RecordingEvent{.interval = 1});
    builder.write(journal::ProcessEvent{.pid = 5, .name = "vm"});
    builder.write(journal::ThreadEvent{.tid = 5});
    builder.write(journal::ModuleEvent{.kind = journal::ModuleKind::kAnonymous, .path = "anon"});
    builder.write(journal::FrameEvent{.value = 0x18});
    builder.write(journal::StackEvent{});
    for (Nanoseconds time : {100, 200, 300})
        builder.write(journal::SampleEvent{.time = time, .weight = 1});
    for (const CodeEvent& code : codes) builder.write(code);
    profile::Profile result = apply_symbols(must(builder.finish()));
    std::vector<std::string> names;
    for (Index stack : result.threads[0].samples.stack)
        names.push_back(result.function_name(result.function_of(stack)));
    return names;
}

TEST(JitCode, AnExactTimeNamesOnlyLaterSamples) {
    EXPECT_THAT(names_under({{0, 150, 150, 0x10, 9, "old"}, {0, 250, 250, 0x18, 1, "new"}}),
                ElementsAre("anon", "old", "new"));
}

TEST(JitCode, AMapThatIsWrittenAtTheEndNamesAllSamples) {
    EXPECT_THAT(names_under({{0, 400, 410, 0x10, 9, "late"}, {0, 400, 410, 0x10, 8, "beside"}}),
                ElementsAre("late", "late", "late"));
}

TEST(JitCode, ASampleThatCouldBeEitherFunctionGetsNoName) {
    EXPECT_THAT(names_under({{0, 0, 10, 0x10, 9, "old"}, {0, 150, 250, 0x10, 9, "new"}}),
                ElementsAre("old", "anon", "new"));
}

/// What the watcher writes when it finds that a map has been written anew.
CodeEvent blank(Nanoseconds previous_version, Nanoseconds time) {
    return {0, previous_version, time, 1, UINT64_MAX - 1};
}

TEST(JitCode, ANewVersionOfAMapEndsTheCodeThatItLeavesOut) {
    CodeEvent old{0, 140, 150, 0x10, 9, "old"};
    EXPECT_THAT(names_under({old, blank(150, 250)}), ElementsAre("old", "anon", "anon"));
    EXPECT_THAT(names_under({old, blank(150, 250), {0, 150, 260, 0x10, 9, "old"}}),
                ElementsAre("old", "old", "old"));
    EXPECT_THAT(names_under({old, blank(150, 250), {0, 150, 250, 0x10, 9, "new"}}),
                ElementsAre("old", "anon", "new"));
    EXPECT_THAT(names_under({blank(50, 150), blank(150, 250), {0, 150, 250, 0x10, 9, "new"}}),
                ElementsAre("anon", "new", "new"));
}

std::vector<std::string> names_of_versions(std::string first, std::string second,
                                           std::string third) {
    return names_under({{0, 50, 50, 0x10, 9, std::move(first)},
                        {0, 150, 150, 0x10, 9, std::move(second)},
                        {0, 250, 250, 0x10, 9, std::move(third)}});
}

TEST(JitCode, AllTiersOfAFunctionHaveOneName) {
    EXPECT_THAT(names_of_versions("JS:~get size /my app/a.js:3:5", "JS:+'get size /my app/a.js:3:5",
                                  "LazyCompile:*get size /my app/a.js:3:5"),
                testing::Each("get size"));
    EXPECT_THAT(names_of_versions("JS:sum-2-liftoff", "JS:sum-2-turbofan", "JS:sum-2-turbofan"),
                testing::Each("sum-2"));
    EXPECT_THAT(names_of_versions("void [a] A::F()[QuickJitted]", "void [a] A::F()[PreJIT]",
                                  "void [a] A::F()[OptimizedTier1]"),
                testing::Each("void [a] A::F()"));
}

TEST(JitCode, NamesakesAndAnonymousFunctionsStayApart) {
    EXPECT_THAT(names_of_versions("JS:*run /a.js:1:2", "JS:*run /a.js:7:2", "JS:*run /b.js:1:2"),
                ElementsAre("run [a.js:1:2]", "run [a.js:7:2]", "run [b.js]"));
    EXPECT_THAT(
        names_of_versions("JS:* /a.js:1:2", "JS:*f /x/index.js:1:2", "JS:f /y/index.js:1:2"),
        ElementsAre("(anonymous) [a.js:1:2]", "f [x/index.js]", "f [y/index.js]"));
}

TEST(JitCode, HugePagesAndSharedMemoryHoldNoBinary) {
    EXPECT_TRUE(tracking::is_anonymous_code("/anon_hugepage (deleted)"));
    EXPECT_TRUE(tracking::is_anonymous_code("/SYSV00000000 (deleted)"));
}

}  // namespace
}  // namespace sonde::test
