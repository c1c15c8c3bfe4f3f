#include "recordings.hpp"

namespace sonde::test {
namespace {

struct JournalOnDisk : testing::Test {
    session::Journal& begin(session::JournalLimits limits = {}) {
        written.emplace(must(File::create(path, File::Access::kOwnerOnly)), "", limits);
        declare(*written);
        flush_samples(1);
        return *written;
    }
    void flush_samples(int count) {
        add_samples(*written, count);
        must(written->flush());
    }

    OutputFolder folder;
    std::string path = folder / "j.sonde";
    std::optional<session::Journal> written;
};

TEST_F(JournalOnDisk, ADiskThatIsFullForAWhileCostsNothingAndTearsNoChunk) {
    session::Journal& journal = begin();
    {
        FullDisk full(journal.size_on_disk() + 5);
        flush_samples(10);
        flush_samples(100);
    }
    EXPECT_FALSE(journal.disk_status());
    EXPECT_EQ(totals_of(events_in(path)), (Totals{1, 0}));
    EventLog replayed;
    must(journal.replay(replayed));
    EXPECT_EQ(totals_of(replayed), (Totals{111, 0}));
    must(journal.flush());
    EXPECT_TRUE(journal.disk_status());
    EXPECT_EQ(totals_of(events_in(path)), (Totals{111, 0}));
}

TEST_F(JournalOnDisk, BeyondTheBacklogAllIsDroppedAndTheTailCountsIt) {
    session::Journal& journal = begin({.backlog = 1});
    {
        FullDisk full(0);
        flush_samples(10);
        flush_samples(100);
    }
    declare(journal);
    flush_samples(1000);
    journal.append_tail(std::array<journal::Event, 1>{journal::EndEvent{}});
    EXPECT_EQ(totals_of(events_in(path)), (Totals{11, 1100}));
    EXPECT_EQ(events_in(path).all<journal::EndEvent>().size(), 1U);
}

TEST_F(JournalOnDisk, ItResumesWithANewSegmentAndReportsEachLossOnce) {
    session::Journal& journal = begin({.backlog = 1, .resumes = true});
    {
        FullDisk full(0);
        flush_samples(10);
        flush_samples(100);
        // This segment is dropped with its report of the loss.
        declare(journal);
        flush_samples(1000);
    }
    declare(journal);
    flush_samples(10000);
    journal.append_tail({});
    EXPECT_EQ(totals_of(events_in(path)), (Totals{10011, 1100}));
    EXPECT_EQ(journal.dropped().samples, 1100U);
}

TEST_F(JournalOnDisk, ItStaysWithinItsSize) {
    session::Journal& journal = begin({.size = kMiB});
    flush_samples(200'000);
    EXPECT_LE(file_size(path), kMiB);
    EXPECT_EQ(totals_of(events_in(path)).samples + journal.dropped().samples, 200'001U);
}

TEST_F(JournalOnDisk, ASnapshotIsUnchangedByWhatFollows) {
    session::Journal& journal = begin();
    {
        FullDisk full(0);
        flush_samples(10);
    }
    session::Journal::Snapshot snapshot = journal.snapshot();
    flush_samples(100);
    EventLog log;
    must(journal::read_journal(*journal.open(snapshot), log));
    EXPECT_EQ(totals_of(log), (Totals{11, 0}));
}

TEST_F(JournalOnDisk, SpaceThatWasLentInVainIsTakenBack) {
    EXPECT_EQ(error_of(begin().lend_disk_space(
                  [&]() -> Result<> { return fail("{} bytes", file_size(path).value_or(1)); })),
              "0 bytes");
    EXPECT_EQ(totals_of(events_in(path)), (Totals{1, 0}));
}

TEST_F(JournalOnDisk, ItsDestructorLeavesTheFileAsItIs) {
    add_samples(begin(), 10);
    written.reset();
    EXPECT_EQ(totals_of(events_in(path)), (Totals{1, 0}));
}

}  // namespace
}  // namespace sonde::test
