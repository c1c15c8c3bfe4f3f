#include "formats/catalog/catalog.hpp"
#include "formats/firefox/firefox.hpp"
#include "os/files/file.hpp"
#include "os/files/replacement.hpp"
#include "profile/costs.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using namespace profile;
using testing::HasSubstr;

/// One sample for each stack, root first, with its weight in intervals.
Profile profile_of(const std::vector<std::pair<std::vector<std::string>, double>>& samples) {
    Profile profile{
        .metrics = {{"cpu", kMillisecond}}, .processes = {{1, "app"}}, .threads = {{0, 1, "app"}}};
    Samples& columns = profile.threads[0].samples;
    columns.values.resize(1);
    for (const auto& [names, weight] : samples) {
        Index stack = kNone;
        for (const std::string& name : names) {
            profile.frames.push_back({profile.functions.intern({profile.strings.intern(name)})});
            profile.stacks.push_back({stack, next_index(profile.frames) - 1});
            stack = next_index(profile.stacks) - 1;
        }
        columns.time.push_back(std::ssize(columns.time) * kMillisecond);
        columns.stack.push_back(stack);
        columns.values[0].push_back(static_cast<int64_t>(weight * kMillisecond));
    }
    return profile;
}

std::string written(const Profile& profile, std::string_view name,
                    formats::TextOptions options = {}) {
    MemoryOutput output;
    must(formats::format_named(name)->write(profile, options, output));
    return std::string(as_text(output.bytes));
}

Result<Profile> read(std::string_view text) {
    MemoryInput input(as_bytes(text));
    return formats::read_firefox(input);
}

Profile recursive() {
    return profile_of(
        {{{"main", "sort", "sort", "less"}, 6}, {{"main", "sort"}, 3}, {{"main", "less"}, 1}});
}

TEST(Reports, TopCountsARecursiveFunctionOnce) {
    EXPECT_EQ(written(recursive(), "top", {.limit = 2}),
              "   Self        Time   Total  Function\n"
              "  70.0%      7.0 ms   70.0%  less\n"
              "  30.0%      3.0 ms   90.0%  sort\n"
              "                             and 1 more function\n");
}

TEST(Reports, TreeFoldsRecursionAndPutsTheHeaviestFirst) {
    EXPECT_EQ(written(recursive(), "tree"),
              "  Total        Time    Self  Function\n"
              " 100.0%     10.0 ms    0.0%  main\n"
              "  90.0%      9.0 ms   30.0%    sort\n"
              "  60.0%      6.0 ms   60.0%      less\n"
              "  10.0%      1.0 ms   10.0%    less\n");
}

TEST(Reports, CallersSplitAFunctionsOwnTimeByWhoCalledIt) {
    EXPECT_EQ(written(recursive(), "callers", {.min_percent = 20}),
              "   Self        Time          Function, then the callers of that part of it\n"
              "  70.0%      7.0 ms          less\n"
              "  60.0%      6.0 ms            sort\n"
              "  60.0%      6.0 ms              main\n"
              "  30.0%      3.0 ms          sort\n"
              "  30.0%      3.0 ms            main\n");
}

TEST(Reports, CollapsedKeepsTheTotalOfFractionalWeights) {
    EXPECT_EQ(written(recursive(), "collapsed"),
              "main;less 1\nmain;sort 3\nmain;sort;sort;less 6\n");
    EXPECT_EQ(written(profile_of({{{"a"}, 1.4}, {{"b"}, 1.4}, {{"c"}, 1.2}}), "collapsed"),
              "a 1\nb 2\nc 1\n");
}

TEST(Reports, HostileNamesStayText) {
    Profile profile = profile_of({{{"a;b\n\x1b[2J\"\\\xff é"}, 1}});
    EXPECT_EQ(written(profile, "collapsed"), "a:b\\x0a\\x1b[2J\"\\\\xff é 1\n");
    EXPECT_THAT(written(profile, "top"), HasSubstr("a;b\\x0a\\x1b[2J"));
    EXPECT_EQ(must(read(written(profile, "firefox"))).function_name(0),
              "a;b\n\x1b[2J\"\\\xef\xbf\xbd é");
}

TEST(Reports, TotalsAgreeWithCountingEachSample) {
    check_property([] {
        auto names = rc::gen::nonEmpty(rc::gen::container<std::vector<std::string>>(
            rc::gen::element<std::string>("a", "b", "c", "d")));
        std::vector<std::pair<std::vector<std::string>, double>> samples;
        for (const auto& stack :
             *rc::gen::scale(0.1, rc::gen::container<std::vector<std::vector<std::string>>>(names)))
            samples.emplace_back(stack, 1);
        Profile profile = profile_of(samples);
        for (Cost cost : function_costs(profile, 0)) {
            auto has = [&](const auto& sample) {
                return std::ranges::count(sample.first, profile.function_name(cost.key)) > 0;
            };
            RC_ASSERT(cost.total == std::ranges::count_if(samples, has) * kMillisecond);
        }
    });
}

TEST(Firefox, KeepsALineThatLiesInAnotherFileThanItsFunction) {
    Profile profile = recursive();
    profile.frames[3].file = profile.strings.intern("table.def");
    profile.frames[3].line = 12;
    std::string json = written(profile, "firefox");
    EXPECT_THAT(written(must(read(json)), "lines"), HasSubstr("table.def:12  less"));
    EXPECT_THAT(json, HasSubstr("\"line\":[null,null,null,null,"));
}

TEST(Firefox, DebugIdIsSamplys) {
    EXPECT_EQ(object::debug_id_of(from_hex("c325398f0946c81d755152baa8602d875251d5bd"), 0),
              "8F3925C346091DC8755152BAA8602D870");
}

TEST(Firefox, DamageIsRefusedWithItsCause) {
    auto with = [](std::string_view before, std::string_view after) {
        std::string json = written(recursive(), "firefox");
        return error_of(read(json.replace(json.find(before), before.size(), after)));
    };
    EXPECT_THAT(with("\"stack\":[3", "\"stack\":[99"), HasSubstr("refers to stack 99"));
    EXPECT_THAT(with("\"prefixOffset\":[0", "\"prefixOffset\":[1"), HasSubstr("earlier stack"));
    EXPECT_THAT(with("\"weight\":[6", "\"weight\":[-6"), HasSubstr("weights"));
    EXPECT_THAT(with("\"weight\":[6,", "\"weight\":["),
                HasSubstr("\"weight\" has the wrong length"));
    EXPECT_THAT(with("\"interval\":1", "\"interval\":0"), HasSubstr("interval"));
    EXPECT_THAT(with("Version\":70", "Version\":48"), HasSubstr("version 48"));
}

TEST(Firefox, AStackDeeperThanTheLimitIsRefused) {
    Profile profile = profile_of({{std::vector<std::string>(kMaxStackDepth + 1, "f"), 1}});
    EXPECT_THAT(error_of(read(written(profile, "firefox"))), HasSubstr("over 2,097,152 frames"));
}

TEST(Replacement, AFailedWriteLeavesTheOldFileAndNothingElse) {
    TemporaryFolder folder;
    std::string path = folder.path + "/profile";
    must(replace_file(path, Durability::kSynced,
                      [](Output& output) { return output.write(as_bytes("old")); }));
    auto failed = replace_file(path, Durability::kSynced, [](Output& output) -> Result<> {
        SONDE_TRY(output.write(as_bytes("half")));
        return fail("no space");
    });
    EXPECT_EQ(error_of(failed), "no space");
    EXPECT_EQ(must(read_system_file(path)), "old");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}), 1);
}

}  // namespace
}  // namespace sonde::test
