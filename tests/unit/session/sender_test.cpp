#include "export/sender.hpp"

#include <deque>

#include "export/split.hpp"
#include "formats/collapsed/collapsed.hpp"
#include "recordings.hpp"

namespace sonde::test {
namespace {

/// A real spool, and a server that is only a function.
struct Sending : testing::Test {
    void spool_profile(std::string_view stacks, Nanoseconds age = 0) {
        MemoryInput input(as_bytes(stacks));
        profile::Profile profile = must(formats::read_collapsed(input));
        profile.recording.wall_start = clock.wall_time() - age;
        must(spool.add(must(exporter::split(profile, options)), {}));
    }
    Result<http::Reply> answer(const http::Upload& upload) {
        times.push_back(clock.elapsed());
        bodies.emplace_back(as_text(upload.body));
        if (replies.empty()) return usual_reply;
        Result<http::Reply> reply = replies.front();
        replies.pop_front();
        return reply;
    }
    /// Calls the sender whenever it asks for that.
    void run(Nanoseconds duration) {
        for (Nanoseconds end = clock.now() + duration; clock.now() < end;) {
            Nanoseconds next = sender.send(INT64_MAX, [] { return true; });
            clock.sleep(std::max<Nanoseconds>(std::min(next, end) - clock.now(), 0));
        }
    }
    bool finish(Nanoseconds patience) {
        return sender.finish(clock.now() + patience, [] { return true; });
    }

    OutputFolder folder;
    FakeClock clock;
    Notes notes;
    exporter::Options options{.url = "http://server.invalid",
                              .labels = {{exporter::kServiceLabel, "shop"}},
                              .spool = folder / "spool"};
    exporter::Spool spool = must(exporter::Spool::open(options));
    std::deque<Result<http::Reply>> replies;
    http::Reply usual_reply{200};
    std::vector<Nanoseconds> times;
    std::vector<std::string> bodies;
    exporter::Sender sender{options, spool, [this](const auto& upload) { return answer(upload); },
                            clock, notes};
};

TEST_F(Sending, TheBackOffDoublesFromHalfASecondToAMinuteWithJitter) {
    usual_reply = {503, "busy"};
    spool_profile("main 1\n");
    run(3600 * kSecond);
    ASSERT_GT(times.size(), 60U);
    std::set<Nanoseconds> gaps;
    Nanoseconds longest = kSecond / 2;
    for (size_t i = 1; i < times.size(); i++, longest = std::min(2 * longest, 60 * kSecond)) {
        Nanoseconds gap = times[i] - times[i - 1];
        EXPECT_THAT(gap, testing::AllOf(testing::Ge(longest / 2), testing::Le(longest))) << i;
        gaps.insert(gap);
    }
    EXPECT_GT(gaps.size(), 50U);
    EXPECT_THAT(notes.lines, ElementsAre(HasSubstr("for now: status 503: busy")));
}

TEST_F(Sending, AfterAnOutageThePartGoesOnceAndTheBackOffStartsAfresh) {
    replies.assign(8, fail("no connection"));
    spool_profile("main 1\n");
    run(600 * kSecond);
    EXPECT_EQ(times.size(), 9U);
    EXPECT_EQ(bodies.front(), bodies.back());
    EXPECT_THAT(spool.waiting(), IsEmpty());
    replies.emplace_back(http::Reply{500});
    spool_profile("other 1\n");
    run(kSecond);
    EXPECT_EQ(sender.accepted_count(), 2U);
    EXPECT_EQ(notes.count("cannot push"), 2);
    EXPECT_EQ(notes.count("again"), 2);
}

TEST_F(Sending, RetryAfterIsHonouredUpToFiveMinutesEvenAtTheEnd) {
    replies = {http::Reply{429, "", 7}, http::Reply{429, "", 9999}};
    spool_profile("main 1\n");
    run(8 * kSecond);
    EXPECT_FALSE(finish(5 * kSecond));
    run(400 * kSecond);
    EXPECT_THAT(times, ElementsAre(0, 7 * kSecond, 307 * kSecond));
}

TEST_F(Sending, TheEndCutsALongBackOffShort) {
    replies.assign(10, http::Reply{503});
    spool_profile("main 1\n");
    while (!replies.empty()) run(kSecond);
    EXPECT_TRUE(finish(kSecond));
}

TEST_F(Sending, TheEndGivesUpAtItsDeadlineAndThePartStays) {
    usual_reply = {503};
    spool_profile("main 1\n");
    EXPECT_FALSE(finish(5 * kSecond));
    EXPECT_LE(clock.elapsed(), 5 * kSecond);
    EXPECT_GE(times.size(), 4U);
    EXPECT_EQ(spool.waiting().size(), 1U);
}

TEST_F(Sending, AFaultOfTheSetupEndsTheWaitAtOnce) {
    spool_profile("main 1\n");
    for (const http::Reply& reply : {http::Reply{401}, {404}, {302}, {200, "<html>"}}) {
        usual_reply = reply;
        times.clear();
        EXPECT_FALSE(finish(60 * kSecond));
        EXPECT_EQ(times.size(), 1U) << reply.status;
    }
    EXPECT_EQ(spool.waiting().size(), 1U);
}

TEST_F(Sending, APartThatKeepsFailingHoldsUpNoOther) {
    spool_profile("first 1\n", kSecond);
    spool_profile("second 1\n");
    replies = {http::Reply{500}, http::Reply{200}, http::Reply{500}};
    EXPECT_TRUE(finish(60 * kSecond));
    EXPECT_THAT(bodies, ElementsAre(bodies[0], testing::Ne(bodies[0]), bodies[0], bodies[0]));
}

TEST_F(Sending, RefusedPartsAreSetAsideAndEachCauseIsReportedOnce) {
    spool_profile("first 1\n");
    spool_profile("second 1\n");
    replies = {http::Reply{400, "bad label 1"}, http::Reply{400, "bad label 2"}};
    run(600 * kSecond);
    EXPECT_EQ(times.size(), 2U);
    EXPECT_EQ(must(list_folder(spool.refused_folder())).size(), 2U);
    EXPECT_THAT(notes.lines, ElementsAre(HasSubstr("bad label 1")));
}

TEST_F(Sending, OnlyAPartThatHasWaitedLongIsSentAgainAsLate) {
    http::Reply untimely{400, "outside of ingestion window"};
    replies = {untimely, untimely};
    spool_profile("young 1\n");
    EXPECT_TRUE(finish(kSecond));
    EXPECT_EQ(sender.refused_count(), 1U);
    spool_profile("old 1\n");
    clock.sleep(7200 * kSecond);
    EXPECT_TRUE(finish(kSecond));
    EXPECT_EQ(sender.accepted_count(), 1U);
    EXPECT_THAT(bodies.back(), testing::AllOf(HasSubstr("shop_late"), HasSubstr("20300101T00")));
}

}  // namespace
}  // namespace sonde::test
