#include "os/environment.hpp"
#include "recordings.hpp"

namespace sonde::test {
namespace {

using session::FileSeries;

TEST(Series, APatternMatchesWhatItMakesAndNoMore) {
    for (const char* pattern : {"p-%n.json", "%t.%n", "%p-%%-%n"})
        EXPECT_EQ(session::match_pattern(pattern, must(session::expand_pattern(pattern, 42))), 42)
            << pattern;
    for (const char* name : {"p-.json", "p-x.json", "p-1.json.old", "op-1.json", "p-007.json"})
        EXPECT_EQ(session::match_pattern("p-%n.json", name), std::nullopt) << name;
    EXPECT_EQ(session::match_pattern("%t.json", "2024.json"), std::nullopt);
}

struct FileSeriesTest : testing::Test {
    /// Saves `count` periods of `size` bytes.
    void save(FileSeries& series, int count, size_t size = 1) {
        for (int i = 0; i < count; i++) {
            auto journal = must(series.create());
            folder.put(base_name(journal->output()), std::string(size, 'x'));
            remove_file(journal->file().path());
            must(series.kept().add(journal->output()));
        }
    }

    OutputFolder folder;
    FakeClock clock;
    Notes notes;
};

TEST_F(FileSeriesTest, NamesHaveThePeriodsStartAndAreNotUsedTwice) {
    FileSeries series(folder.series("%t.pb", {.files = 1}), clock);
    save(series, 3);
    EXPECT_THAT(folder.names(), ElementsAre("20300101T000000Z.2.pb"));
    clock.sleep(3700 * kSecond);
    EXPECT_EQ(must(series.create(39 * kSecond))->output(), folder / "20300101T010101Z.pb");
}

TEST_F(FileSeriesTest, ANameWhoseOutputOrJournalIsTakenGetsASuffix) {
    folder.put("p.pb", "mine");
    FileSeries::Options options = folder.series("p.pb");
    options.suffix = session::NameSuffix::kProcessId;
    FileSeries series(options, clock);
    EXPECT_EQ(must(series.create())->output(), folder / format("p.{}.pb", own_process_id()));
    EXPECT_EQ(must(series.create())->output(), folder / format("p.{}.2.pb", own_process_id()));
    remove_file(folder / "p.pb");
    EXPECT_EQ(must(series.create())->output(), folder / "p.pb");
}

TEST_F(FileSeriesTest, ADiscardedJournalLeavesNoFileAndNoGap) {
    FileSeries series(folder.series("%n.pb"), clock);
    series.discard(*must(series.create()));
    save(series, 1);
    EXPECT_THAT(folder.names(), ElementsAre("1.pb"));
}

TEST_F(FileSeriesTest, TheQuotaDeletesTheOldestButNeverTheNewest) {
    FileSeries series(folder.series("%n.pb", {.bytes = 100, .files = 3}), clock);
    save(series, 5);
    EXPECT_THAT(folder.names(), ElementsAre("3.pb", "4.pb", "5.pb"));
    save(series, 3, 50);
    EXPECT_THAT(folder.names(), ElementsAre("7.pb", "8.pb"));
    save(series, 1, 500);
    EXPECT_THAT(folder.names(), ElementsAre("9.pb"));
}

TEST_F(FileSeriesTest, TheQuotaSparesWhatSondeDidNotWriteOrWhatWasChanged) {
    FileSeries series(folder.series("%n.pb", {.files = 2}), clock);
    folder.put("9.pb", "mine");
    save(series, 2);
    folder.put("1.pb", "y");
    save(series, 3);
    EXPECT_THAT(folder.names(), ElementsAre("1.pb", "4.pb", "5.pb", "9.pb"));
}

TEST_F(FileSeriesTest, ARestartNumbersOnAndSharesTheQuota) {
    for (int run = 0; run < 2; run++) {
        FileSeries series(folder.series("%n.pb", {.files = 3}), clock);
        EXPECT_THAT(must(series.resume(notes)), IsEmpty());
        save(series, 2);
    }
    EXPECT_THAT(folder.names(), ElementsAre("2.pb", "3.pb", "4.pb"));
    EXPECT_THAT(notes.lines, IsEmpty());
}

TEST_F(FileSeriesTest, AJournalCountsTowardsTheQuotaOnlyOnceItIsReleased) {
    FileSeries series(folder.series("%n.pb", {.files = 1}), clock);
    auto journal = must(series.create());
    must(journal->flush());
    must(series.kept().add_growing(journal->file()));
    save(series, 2);
    EXPECT_THAT(folder.names(), ElementsAre("1.pb.sonde", "3.pb"));
    series.release(std::move(journal));
    EXPECT_THAT(folder.names(), ElementsAre("3.pb"));
    EXPECT_EQ(series.reopen(folder / "1.pb"), nullptr);
}

}  // namespace
}  // namespace sonde::test
