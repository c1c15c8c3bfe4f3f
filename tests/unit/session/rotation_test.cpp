#include "recordings.hpp"
#include "session/rotating_journal.hpp"

namespace sonde::test {
namespace {

/// Plays the part of a driver, and finishes the jobs only when a test says so.
struct Rotating : testing::Test {
    void start(std::string_view pattern = "%n.folded", session::Quota quota = {}) {
        rotation.emplace(folder.series(pattern, quota), clock, notes);
        must(rotation->start());
        declare(*rotation);
    }
    void record(int samples) {
        add_samples(*rotation, samples);
        rotation->flush();
    }
    void end(Nanoseconds total_cpu = 0) {
        clock.sleep(10 * kSecond);
        rotation->end_period({clock.now(), total_cpu}, name_nothing);
    }
    void rotate(Nanoseconds total_cpu = 0) {
        end(total_cpu);
        rotation->begin_period(clock.now());
        declare(*rotation);
    }
    /// Finishes the next job, or lets it fail. Returns its output's name, or "" without a job.
    std::string finish_next(const Result<>& status = {}) {
        const auto* job = rotation->queue().next();
        if (job == nullptr) return "";
        std::string name(base_name(job->output));
        if (status) {
            must(job->journal->replay(finished[name]));
            folder.put(name, "profile");
            remove_file(job->journal->file().path());
            must(rotation->series().kept().add(job->output));
        }
        rotation->queue().conclude(status);
        return name;
    }
    std::vector<std::string> finish_all() {
        std::vector<std::string> names;
        for (std::string name; !(name = finish_next()).empty();) names.push_back(name);
        return names;
    }
    Totals totals(const std::string& name) const { return totals_of(finished.at(name)); }

    OutputFolder folder;
    FakeClock clock;
    Notes notes;
    std::optional<session::RotatingJournal> rotation;
    std::map<std::string, EventLog> finished;
};

TEST_F(Rotating, EachSampleIsInExactlyOnePeriodThatIsNamedForItsStart) {
    start("%t.folded");
    record(1);
    add_samples(*rotation, 10);
    rotate();
    add_samples(*rotation, 100);
    end();
    EXPECT_THAT(finish_all(), ElementsAre("20300101T000000Z.folded", "20300101T000010Z.folded"));
    EXPECT_EQ(totals("20300101T000000Z.folded"), (Totals{11, 0}));
    EXPECT_EQ(totals("20300101T000010Z.folded"), (Totals{100, 0}));
    EXPECT_TRUE(rotation->conclude());
    EXPECT_THAT(notes.lines, IsEmpty());
}

TEST_F(Rotating, NoPeriodHoldsMoreTimeThanItSaysWasUsed) {
    start();
    record(50);
    rotate(40 * kMillisecond);
    record(20);
    end(100 * kMillisecond);
    finish_all();
    EXPECT_EQ(finished["1.folded"].all<journal::UsageEvent>().at(0).cpu, 50 * kMillisecond);
    EXPECT_EQ(finished["2.folded"].all<journal::UsageEvent>().at(0).cpu, 50 * kMillisecond);
}

TEST_F(Rotating, APeriodThatIsFinishedFromItsBacklogLosesNothing) {
    start();
    record(1);
    {
        FullDisk full(0);
        record(10);
        rotate();
    }
    finish_all();
    record(100);
    end();
    finish_all();
    EXPECT_EQ(totals("1.folded"), (Totals{11, 0}));
    EXPECT_EQ(totals("2.folded"), (Totals{100, 0}));
    EXPECT_THAT(notes.lines,
                ElementsAre(HasSubstr("are lost, and counted"), "samples are being written again"));
}

TEST_F(Rotating, ALaterPeriodCountsWhatAFullDiskHasCost) {
    start();
    record(1);
    {
        FullDisk full(0);
        record(10);
        rotate();
        finish_next(fail("full"));
        record(100);
        rotate();
        finish_next(fail("full"));
    }
    record(1000);
    end();
    EXPECT_THAT(finish_all(), ElementsAre("1.folded", "3.folded"));
    EXPECT_EQ(totals("1.folded"), (Totals{1, 0}));
    EXPECT_EQ(totals("3.folded"), (Totals{1000, 110}));
    EXPECT_THAT(folder.names(), ElementsAre("1.folded", "3.folded"));
    EXPECT_EQ(notes.count("is not finished"), 1);
    EXPECT_TRUE(rotation->conclude());
}

TEST_F(Rotating, ALossInTheLastPeriodIsReportedAndIsAFailure) {
    start("%n.sonde");
    record(1);
    {
        FullDisk full(0);
        record(10);
        end();
    }
    EXPECT_FALSE(rotation->conclude());
    EXPECT_EQ(notes.count("lost: 10 samples"), 1);
}

TEST_F(Rotating, APeriodWithoutAFolderIsCountedOnceTheFolderIsBack) {
    start();
    record(1);
    std::filesystem::rename(folder.path, folder.path + ".away");
    rotate();
    record(10);
    std::filesystem::rename(folder.path + ".away", folder.path);
    rotate();
    record(100);
    end();
    EXPECT_THAT(finish_all(), ElementsAre("1.folded", "2.folded"));
    EXPECT_EQ(totals("2.folded"), (Totals{100, 10}));
}

TEST_F(Rotating, AFailedJobWaitsForASuccessOrForTheNextRecording) {
    start();
    rotate();
    EXPECT_EQ(finish_next(fail("full")), "1.folded");
    EXPECT_EQ(finish_next(), "");
    end();
    EXPECT_EQ(finish_next(), "2.folded");
    EXPECT_EQ(finish_next(fail("full")), "1.folded");
    EXPECT_EQ(finish_next(), "");
    must(rotation->conclude());
    EXPECT_EQ(notes.count("left for the next recording"), 1);
    start();
    EXPECT_THAT(finish_all(), ElementsAre("1.folded"));
}

TEST_F(Rotating, ThePeriodOfAKilledRecorderIsFinishedByTheNextButAStrangersJournalIsNot) {
    start();
    record(7);
    std::filesystem::copy(folder / "1.folded.sonde", folder / "2.folded.sonde");
    start();
    end();
    EXPECT_THAT(finish_all(), ElementsAre("1.folded", "3.folded"));
    EXPECT_EQ(totals("1.folded"), (Totals{7, 0}));
    EXPECT_THAT(notes.lines,
                ElementsAre(HasSubstr("left alone"), HasSubstr("an earlier recording")));
}

TEST_F(Rotating, WhileFinishingIsStuckFourJournalsStayOpenAndTheRestKeepToTheQuota) {
    start("%n.folded", {.files = 2});
    for (int period = 1; period <= 8; period++) {
        EXPECT_EQ(rotation->queue().is_behind(), period > 4);
        rotate();
    }
    EXPECT_THAT(folder.names(),
                ElementsAre("1.folded.sonde", "2.folded.sonde", "3.folded.sonde", "4.folded.sonde",
                            "7.folded.sonde", "8.folded.sonde", "9.folded.sonde"));
    EXPECT_THAT(notes.lines, ElementsAre(HasSubstr("5.folded.sonde, which was deleted")));
}

}  // namespace
}  // namespace sonde::test
