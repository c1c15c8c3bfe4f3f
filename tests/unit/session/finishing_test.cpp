#include "recordings.hpp"

namespace sonde::test {
namespace {

void name_everything_work(profile::RawProfile& raw_profile, Feedback& /*feedback*/) {
    for (auto& use : raw_profile.uses) {
        profile::SymbolSet& set = use.symbols.emplace();
        Index none = set.strings.intern("");
        for (uint64_t address : use.addresses)
            set.entries[address].levels = {{set.strings.intern("work"), none, none}};
    }
}

struct Finishing : testing::Test {
    /// A period of three samples, and the file that it is to become.
    void record(std::string_view name) {
        session::FileSeries series(folder.series(name), clock);
        auto journal = must(series.create());
        declare(*journal);
        add_samples(*journal, 3);
        journal->append_tail(std::array<journal::Event, 1>{journal::EndEvent{}});
        period = {journal, journal->snapshot(), name_everything_work};
        destinations.file = {journal->output(), series.options().encoding};
    }

    OutputFolder folder;
    FakeClock clock;
    Notes notes;
    session::Period period;
    session::Destinations destinations;
};

TEST_F(Finishing, AFileThatHasTakenTheNameMeanwhileIsKept) {
    record("p.folded");
    folder.put("p.folded", "mine");
    EXPECT_EQ(must(session::finish(period, destinations, notes)).path, folder / "p.1.folded");
    EXPECT_EQ(folder.text_of("p.folded"), "mine");
    EXPECT_EQ(folder.text_of("p.1.folded"), "work 3\n");
}

TEST_F(Finishing, AJournalAsOutputGetsTheSymbols) {
    record("p.sonde");
    must(session::finish(period, destinations, notes));
    File file = must(File::open(folder / "p.sonde"));
    auto profile = apply_symbols(std::get<profile::RawProfile>(must(formats::load(file))));
    EXPECT_NE(profile.strings.find("work"), kNone);
}

TEST_F(Finishing, TheExportersFailureIsFatalOnlyWithoutAFile) {
    record("p.folded");
    destinations.exporter = [](const profile::Profile& /*profile*/) {
        return Result<>(fail("full"));
    };
    EXPECT_EQ(error_of(must(session::finish(period, destinations, notes)).exported), "full");
    EXPECT_EQ(folder.text_of("p.folded"), "work 3\n");
    destinations.file.reset();
    EXPECT_EQ(error_of(session::finish(period, destinations, notes)), "full");
}

TEST_F(Finishing, OnAFullDiskTheProfileIsExportedAndTheJournalStays) {
    record("p.folded");
    size_t exported = 0;
    destinations.exporter = [&](const profile::Profile& profile) {
        exported = profile.threads.at(0).samples.stack.size();
        return Result<>();
    };
    bool is_saved = (FullDisk(0), static_cast<bool>(session::finish(period, destinations, notes)));
    EXPECT_FALSE(is_saved);
    EXPECT_EQ(exported, 3U);
    EXPECT_THAT(folder.names(), ElementsAre("p.folded.sonde"));
}

TEST_F(Finishing, ALargeJournalIsCondensedAndKeepsItsTotal) {
    record("p.folded");
    period.condense_above = 1;
    profile::Profile profile = must(session::finish(period, destinations, notes)).profile;
    EXPECT_EQ(profile.threads.at(0).samples.stack.size(), 1U);
    EXPECT_EQ(folder.text_of("p.folded"), "work 3\n");
}

}  // namespace
}  // namespace sonde::test
