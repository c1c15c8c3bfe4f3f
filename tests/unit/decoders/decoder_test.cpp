#include "decoders/perf/decoder.hpp"

#include "../machine.hpp"
#include "../support.hpp"

namespace sonde::test::decoding {
namespace {

using decoders::PerfDecoder;
using testing::ElementsAre;

/// Above the kernel's limit, so that no real process is ever scanned in its place.
constexpr uint32_t kOwn = 5'000'000;
constexpr uint32_t kOther = 5'000'001;

struct Decoder : testing::Test, PerfDecoder::Source {
    Decoder() { tracker.exec({kOwn, kOwn, 1}, "program"); }
    void start(const PerfDecoder::Options& options) { decoder.emplace(tracker, *this, options); }

    void on_sample(size_t /*stream*/, perf::Sample& sample, tracking::Moment moment) override {
        samples.emplace_back(moment.tid, sample.id);
    }
    void on_lost(size_t stream, uint64_t count, uint64_t /*time*/) override {
        losses.emplace_back(stream, count);
    }

    void feed(RecordBytes& record, size_t stream = 0) {
        Buffer bytes = record.done();
        perf::Record view{.bytes = {Bytes(bytes), {}}};
        std::memcpy(&view.header, bytes.data(), sizeof view.header);
        decoder->decode(view, {stream, layout}, 10);
    }
    void sample(uint32_t pid, uint64_t event_id, size_t stream = 0) {
        feed(RecordBytes(PERF_RECORD_SAMPLE).halves(pid, pid).word(event_id), stream);
    }
    void task(uint32_t type, uint32_t pid, uint16_t misc = 0) {
        feed(RecordBytes(type, misc).halves(pid, kOwn).halves(pid, kOwn).word(10));
    }

    perf::Layout layout{.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_ID};
    EventLog log;
    tracking::Tracker tracker{log, {.interval = kMillisecond}};
    std::optional<PerfDecoder> decoder;
    std::vector<std::pair<uint32_t, uint64_t>> samples;
    std::vector<std::pair<size_t, uint64_t>> losses;
};

TEST_F(Decoder, AThreadsFirstEventInEachStreamCountsUntilItExits) {
    start({.duplicates = PerfDecoder::Duplicates::kSamples});
    sample(kOwn, 1, 3);
    sample(kOwn, 2, 3);
    sample(kOwn, 4, 0);
    task(PERF_RECORD_EXIT, kOwn);
    sample(kOwn, 5, 3);
    EXPECT_THAT(samples, ElementsAre(std::pair(kOwn, 1), std::pair(kOwn, 4), std::pair(kOwn, 5)));
}

TEST_F(Decoder, ALibraryIgnoresOtherProcesses) {
    start({.only_pid = kOwn});
    task(PERF_RECORD_FORK, kOther);
    sample(kOther, 1);
    sample(kOwn, 1);
    EXPECT_FALSE(tracker.follows(kOther));
    EXPECT_THAT(samples, ElementsAre(std::pair(kOwn, 1)));
}

TEST_F(Decoder, ADeferredExitTakesEffectASecondLater) {
    start({.defers_exits = true});
    task(PERF_RECORD_EXIT, kOwn);
    decoder->advance(kSecond);
    EXPECT_TRUE(tracker.follows(kOwn));
    decoder->advance(2 * kSecond);
    EXPECT_FALSE(tracker.follows(kOwn));
}

TEST_F(Decoder, AForkThatPerfRecordMadeUpStartsNoProcess) {
    start({});
    task(PERF_RECORD_FORK, kOther, PERF_RECORD_MISC_FORK_EXEC);
    EXPECT_FALSE(tracker.follows(kOther));
    task(PERF_RECORD_FORK, kOther);
    EXPECT_TRUE(tracker.follows(kOther));
}

TEST_F(Decoder, LossesAndDamageAreCounted) {
    start({});
    feed(RecordBytes(PERF_RECORD_LOST).word(0).word(7), 2);
    feed(RecordBytes(PERF_RECORD_LOST_SAMPLES).word(3));
    feed(RecordBytes(PERF_RECORD_SAMPLE).halves(kOwn, kOwn));
    EXPECT_THAT(losses, ElementsAre(std::pair(2, 7)));
    EXPECT_THAT(log.all<journal::LossEvent>(),
                ElementsAre(testing::FieldsAre(journal::LossCause::kDropped, 3)));
    EXPECT_EQ(decoder->totals().malformed, 1U);
}

}  // namespace
}  // namespace sonde::test::decoding
