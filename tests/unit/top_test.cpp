#include <gmock/gmock.h>

#include <random>

#include "app/top/pace.hpp"
#include "app/top/pages/browser.hpp"
#include "formats/text/names/names.hpp"
#include "profile/stacks.hpp"
#include "stacks.hpp"

namespace sonde::top {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

/// One second of a recording with the metrics wall and cpu.
class Second {
public:
    Second() {
        stretch_.profile.metrics = {{"wall", kMillisecond}, {"cpu", kMillisecond}};
        stretch_.profile.recording.duration = kSecond;
        stretch_.profile.processes.push_back({7, "app"});
        stretch_.process_ids.push_back(1);
    }

    /// The samples that follow are this thread's.
    Second& thread(uint64_t id, uint32_t tid, const std::string& name) {
        stretch_.profile.threads.push_back({0, tid, name});
        stretch_.profile.threads.back().samples.values.resize(2);
        stretch_.thread_ids.push_back(id);
        return *this;
    }

    /// `stack` is root first, between semicolons.
    Second& sample(std::string_view stack, int64_t milliseconds, bool is_wait = false) {
        profile::Profile& profile = stretch_.profile;
        if (profile.threads.empty()) thread(1, 7, "main");
        Index leaf = kNone;
        while (!stack.empty()) {
            profile.stacks.push_back({leaf, add_label_frame(profile, take_until(stack, ';'))});
            leaf = next_index(profile.stacks) - 1;
        }
        profile::Samples& samples = profile.threads.back().samples;
        samples.time.push_back(std::ssize(samples.time) + 1);
        samples.stack.push_back(leaf);
        samples.values[0].push_back(milliseconds * kMillisecond);
        samples.values[1].push_back(is_wait ? 0 : milliseconds * kMillisecond);
        return *this;
    }

    Stretch done() { return std::move(stretch_); }

private:
    Stretch stretch_;
};

/// "NAME SELF TOTAL" in milliseconds, sorted.
std::vector<std::string> texts_of(const std::vector<Row>& rows) {
    std::vector<std::string> texts;
    texts.reserve(rows.size());
    for (const Row& row : rows)
        texts.push_back(
            format("{} {} {}", row.name, row.self / kMillisecond, row.total / kMillisecond));
    std::ranges::sort(texts);
    return texts;
}

std::vector<Row> functions_of(const profile::Profile& profile, Index metric) {
    return list_functions(profile, formats::short_names(profile), metric);
}

Row row_named(const std::vector<Row>& rows, std::string_view name) {
    auto found = std::ranges::find(rows, name, &Row::name);
    return found != rows.end() ? *found : Row{};
}

TEST(TopHistory, TheRecentRangeHasTheLastPeriodsAndTheWholeRunAll) {
    History history(2 * kSecond);
    for (const char* stack : {"main;a", "main;b", "main;a", "main;c"})
        history.add(Second().sample(stack, 10).done());
    EXPECT_THAT(texts_of(functions_of(history.sum_of(Range::kRecent).profile, 0)),
                ElementsAre("a 10 10", "c 10 10", "main 0 20"));
    Stretch whole = history.sum_of(Range::kWholeRun);
    EXPECT_THAT(test::stacks_of(whole.profile),
                ElementsAre("main;a", "main;b", "main;a", "main;c"));
    EXPECT_THAT(whole.profile.threads[0].samples.time,
                ElementsAre(1, kSecond + 1, 2 * kSecond + 1, 3 * kSecond + 1));
    EXPECT_EQ(whole.profile.stacks.size(), 4);
    EXPECT_EQ(whole.profile.recording.duration, 4 * kSecond);
}

TEST(TopHistory, ARenamedThreadStaysOneAndAReusedIdIsAnother) {
    History history(kSecond);
    history.add(Second().thread(1, 8, "new").sample("a", 1).done());
    history.add(Second().thread(1, 8, "worker").sample("a", 2).done());
    history.add(Second().thread(2, 8, "other").sample("a", 4).done());
    EXPECT_THAT(texts_of(list_threads(history.sum_of(Range::kWholeRun), 0)),
                ElementsAre("other (8) 4 4", "worker (8) 3 3"));
}

TEST(TopHistory, ALongRunOfFewStacksKeepsEverySum) {
    History history(kSecond, 200);
    for (int second = 0; second < 1000; second++)
        history.add(
            Second().sample("main;a", 3).sample("main;b", 1).sample("main;b", 9, true).done());
    Stretch whole = history.sum_of(Range::kWholeRun);
    EXPECT_LT(whole.profile.threads[0].samples.time.size(), 200);
    EXPECT_THAT(texts_of(functions_of(whole.profile, 0)),
                ElementsAre("a 3000 3000", "b 10000 10000", "main 0 13000"));
    EXPECT_THAT(texts_of(functions_of(whole.profile, 1)),
                ElementsAre("a 3000 3000", "b 1000 1000", "main 0 4000"));
    EXPECT_THAT(whole.profile.recording.warnings, ElementsAre(HasSubstr("no time line")));
}

TEST(TopHistory, EndlessNewStacksAndThreadsStayWithinTheLimitAndKeepTheirShares) {
    constexpr size_t kLimit = 8000;
    History history(kSecond, kLimit);
    std::mt19937 random(1);
    for (uint32_t second = 0; second < 300; second++) {
        Second period;
        period.thread(0, 7, "main").sample("main;steady", 100).sample("main;steady", 900, true);
        period.thread(second + 1, second + 8, "brief");
        // The early half of the run must not lose out to the late one, nor light to heavy rows.
        for (int i = 0; i < 50; i++)
            period.sample(format("start;{};f{};leaf{}", second < 150 ? "early" : "late", random(),
                                 random() % 4),
                          second < 150 ? 1 : 3);
        history.add(period.done());
        ASSERT_LT(history.sum_of(Range::kWholeRun).profile.stacks.size(), kLimit);
    }
    Stretch whole = history.sum_of(Range::kWholeRun);
    std::vector<Row> rows = functions_of(whole.profile, 1);
    EXPECT_EQ(row_named(rows, "steady").self, 30 * kSecond);
    EXPECT_EQ(row_named(rows, "start").total, 30 * kSecond);
    EXPECT_LT(std::abs(row_named(rows, "early").total / kMillisecond - 7500), 300);
    EXPECT_LT(std::abs(row_named(rows, "leaf0").self / kMillisecond - 7500), 2000);
    EXPECT_EQ(row_named(functions_of(whole.profile, 0), "steady").self, 300 * kSecond);
    EXPECT_THAT(whole.profile.recording.warnings, Contains(HasSubstr("as at a lower rate")));
}

TEST(TopCallers, ARecurringFunctionCountsForItsInnermostCaller) {
    Stretch period = Second()
                         .sample("main;f", 1)
                         .sample("main;f;f;g", 2)
                         .sample("main;f;g;f", 4)
                         .sample("main;f;g;f;h", 8)
                         .sample("main;g;f", 16)
                         .done();
    std::vector<Row> functions = functions_of(period.profile, 0);
    std::vector<std::string> path{row_named(functions, "f").key};
    EXPECT_THAT(
        texts_of(list_callers(period.profile, formats::short_names(period.profile), 0, path)),
        ElementsAre("g 20 28", "main 1 3"));
    path.push_back(row_named(functions, "g").key);
    EXPECT_THAT(
        texts_of(list_callers(period.profile, formats::short_names(period.profile), 0, path)),
        ElementsAre("f 4 12", "main 16 16"));
}

TEST(TopNames, TheCacheGivesEachProfileTheShortNamesOfItsReport) {
    ShortNameCache cache;
    for (const char* stack :
         {"main;Box<int>::get(int) const", "main;Box<int>::get(int) const;Box<Row>::get(int) const",
          "Box<Row>::get(char) const;Box<Row>::get(int) const;run(int);run(int)",
          "Box<Row>::get(int) const;run(int);run()"}) {
        Stretch period = Second().sample(stack, 1).done();
        EXPECT_EQ(cache.names_of(period.profile), formats::short_names(period.profile)) << stack;
    }
}

class TopBrowser : public testing::Test {
protected:
    void type(std::u32string_view keys) {
        for (Key key : keys) browser_.press(key);
    }

    /// The names in the table, the one under the cursor with a ">".
    std::vector<std::string> names() {
        std::vector<std::string> found;
        for (const Line& line : browser_.lay_out({70, 20})) {
            if (line.cells.size() > 4 && line.style != Style::kHeading)
                found.push_back((line.style == Style::kSelected ? ">" : "") + line.cells[4].text);
        }
        return found;
    }

    Browser browser_{kSecond, false};
};

TEST_F(TopBrowser, SortsAndFiltersLiterally) {
    browser_.add_period(
        Second().sample("z;a.b", 3).sample("z;aXb", 2).sample("z;\u00e9", 1).done());
    EXPECT_THAT(names(), ElementsAre(">a.b", "aXb", "\u00e9", "z"));
    type(U"o");
    EXPECT_THAT(names(), ElementsAre(">z", "a.b", "aXb", "\u00e9"));
    type(U"o");
    EXPECT_THAT(names(), ElementsAre(">a.b", "aXb", "z", "\u00e9"));
    type(U"/A.");
    EXPECT_THAT(names(), ElementsAre(">a.b"));
    type(U"\x7f\x7f\u00e9\u4e16\x7f\n");
    EXPECT_THAT(names(), ElementsAre(">\u00e9"));
    type(U"\x1b");
    EXPECT_EQ(names().size(), 4);
}

TEST_F(TopBrowser, TheCursorFollowsItsRow) {
    browser_.add_period(Second().sample("a", 3).sample("b", 2).sample("c", 1).done());
    type(U"j");
    browser_.add_period(Second().sample("a", 2).sample("b", 1).sample("c", 3).done());
    EXPECT_THAT(names(), ElementsAre("c", "a", ">b"));
}

TEST_F(TopBrowser, APauseHoldsBothRangesAndLosesNoPeriod) {
    browser_.add_period(Second().sample("a", 3).done());
    type(U" ");
    browser_.add_period(Second().sample("b", 2).done());
    browser_.add_period(Second().sample("c", 1).done());
    EXPECT_THAT(names(), ElementsAre(">a"));
    type(U"r");
    EXPECT_THAT(names(), ElementsAre(">a"));
    type(U" ");
    EXPECT_THAT(names(), ElementsAre(">a", "b", "c"));
    type(U"z");
    browser_.add_period(Second().sample("d", 1).done());
    EXPECT_THAT(names(), ElementsAre(">d"));
}

TEST_F(TopBrowser, AnyKeysAtAnySizeLeaveAPageThatFits) {
    constexpr std::u32string_view kKeys = U"\n\n\x1b\x7f ftpromwzi?/jka";
    std::mt19937 random(1);
    for (int step = 0; step < 5000; step++) {
        if (random() % 8 == 0)
            browser_.add_period(Second()
                                    .thread(random() % 3, 7, "t")
                                    .sample(format("main;a{};b", random() % 3), 1)
                                    .done());
        Key key = random() % 4 == 0 ? static_cast<Key>(key::kUp + random() % 9)
                                    : kKeys[random() % kKeys.size()];
        browser_.press(key);
        Size size{static_cast<int>(1 + random() % 100), static_cast<int>(4 + random() % 20)};
        ASSERT_EQ(browser_.lay_out(size).size(), size.lines);
    }
}

TEST(TopPace, PeriodsGrowUntilTheyCostATenthAndShrinkAgain) {
    Pace pace(0);
    EXPECT_EQ(pace.period_end(), kSecond / 2);
    Nanoseconds cost = 0;
    auto length_after_many = [&](Nanoseconds each) {
        Nanoseconds start = 0;
        for (int period = 0; period < 100; period++) {
            pace.begin_period(start = pace.period_end());
            pace.note_cost(cost += each);
        }
        return pace.period_end() - start;
    };
    EXPECT_EQ(length_after_many(20 * kMillisecond), kSecond);
    EXPECT_EQ(length_after_many(300 * kMillisecond), 3 * kSecond);
    EXPECT_EQ(length_after_many(3 * kSecond), Pace::kLongestPeriod);
    EXPECT_EQ(length_after_many(20 * kMillisecond), kSecond);
}

}  // namespace
}  // namespace sonde::top
