#include <future>

#include "sonde/perf.hpp"
#include "sonde/perf/fake_kernel.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using namespace perf;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using Call = FakeKernel::Call;
using Status = Sampler::Status;

constexpr size_t kRing = FakeKernel::kPageSize;

struct PerfSampler : testing::Test {
    Sampler open(const Scope& scope = {}) {
        Sampler sampler = must(Sampler::open(event, scope, kRing, kernel));
        must(sampler.enable());
        return sampler;
    }
    static std::vector<uint64_t> drain(Sampler& sampler) {
        std::vector<uint64_t> ips;
        while (auto record = sampler.try_read())
            ips.push_back(std::get<Sample>(sampler.decode(*record)).ip);
        return ips;
    }
    bool is_readable(const Sampler& sampler) {
        pollfd entry{sampler.descriptor(), POLLIN, 0};
        return kernel.poll({&entry, 1}, 0) == 1;
    }

    FakeKernel kernel;
    Builder event = Builder::software(PERF_COUNT_SW_CPU_CLOCK)
                        .user_only()
                        .period(1000)
                        .sample(PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN);
};

TEST_F(PerfSampler, SamplesOnlyWhileEnabledAndKeepsWhatItHas) {
    Sampler sampler = must(Sampler::open(event, {}, kRing, kernel));
    EXPECT_FALSE(kernel.events[0].sample({1}));
    must(sampler.enable());
    kernel.events[0].sample({2});
    kernel.events[0].advance(1500, 1500);
    must(sampler.disable());
    kernel.events[0].sample({3});
    EXPECT_THAT(drain(sampler), ElementsAre(2));
    EXPECT_EQ(must(sampler.count()).raw_count, 1500U);
}

TEST_F(PerfSampler, ARecordIsAViewOfTheRingWhereverItWraps) {
    Sampler sampler = open();
    const auto* ring = reinterpret_cast<const uint8_t*>(kernel.events[0].page()) + kRing;
    std::set<size_t> splits;
    // 7 words and the ring's 512 have no common factor.
    for (uint64_t i = 0; i < 512; i++) {
        kernel.events[0].sample({.ip = i, .callchain = {i + 1, i + 2, i + 3}});
        Record record = *sampler.try_read();
        auto sample = std::get<Sample>(sampler.decode(record));
        ASSERT_EQ(sample.ip, i);
        ASSERT_THAT(std::vector(sample.callchain.begin(), sample.callchain.end()),
                    ElementsAre(i + 1, i + 2, i + 3));
        ASSERT_EQ(record.bytes.first.data(), ring + i * 56 % kRing);
        splits.insert(record.bytes.second.size());
    }
    EXPECT_THAT(splits, ElementsAre(0, 8, 16, 24, 32, 40, 48));
}

TEST_F(PerfSampler, AFullRingDropsNewRecordsButNeverTheOneThatIsLent) {
    Sampler sampler = open();
    uint64_t written = 0;
    while (kernel.events[0].sample({written})) written++;
    Record first = *sampler.try_read();
    EXPECT_FALSE(kernel.events[0].sample({}));
    EXPECT_EQ(std::get<Sample>(sampler.decode(first)).ip, 0U);
    EXPECT_EQ(drain(sampler).size(), written - 1);
    EXPECT_EQ(must(sampler.count()).lost, 2U);
    kernel.events[0].sample({77});
    EXPECT_EQ(std::get<Lost>(sampler.decode(*sampler.try_read())).count, 2U);
    EXPECT_THAT(drain(sampler), ElementsAre(77));
}

TEST_F(PerfSampler, WhateverAWriterRacesInComesOutInOrderOrIsCountedAsLost) {
    constexpr uint64_t kSamples = 5000;
    Sampler sampler = open();
    std::jthread writer([&] {
        for (uint64_t i = 1; i < kSamples; i++)
            kernel.events[0].sample({.ip = i, .callchain = std::vector(i % 9, i)});
        while (!kernel.events[0].sample({kSamples})) std::this_thread::yield();
        kernel.events[0].hang_up();
    });
    uint64_t last = 0;
    uint64_t lost = 0;
    for (Sampler::Next next; (next = must(sampler.read())).status == Status::kRecord;) {
        Decoded decoded = sampler.decode(next.record);
        if (const auto* loss = std::get_if<Lost>(&decoded)) {
            lost = loss->count;
            continue;
        }
        const auto& sample = std::get<Sample>(decoded);
        // The last one is tried until it fits.
        ASSERT_EQ(sample.ip, std::min(last + 1 + std::exchange(lost, 0), kSamples));
        for (uint64_t word : sample.callchain) ASSERT_EQ(word, sample.ip);
        last = sample.ip;
    }
    EXPECT_EQ(last, kSamples);
}

TEST_F(PerfSampler, AnUnknownRecordIsPassedOver) {
    Sampler sampler = open();
    kernel.events[0].write(RecordBytes(999).word(1).word(2).done());
    kernel.events[0].sample({5});
    EXPECT_TRUE(std::holds_alternative<Unknown>(sampler.decode(*sampler.try_read())));
    EXPECT_THAT(drain(sampler), ElementsAre(5));
}

TEST_F(PerfSampler, AReadEndsByTimeOutByWakingOrWithTheTarget) {
    Sampler sampler = open();
    auto start = std::chrono::steady_clock::now();
    kernel.fail_next(Call::kPoll, EINTR);
    EXPECT_EQ(must(sampler.read(20ms)).status, Status::kTimedOut);
    EXPECT_GE(std::chrono::steady_clock::now() - start, 20ms);

    auto blocked = std::async(std::launch::async, [&] { return must(sampler.read()).status; });
    EXPECT_EQ(blocked.wait_for(20ms), std::future_status::timeout);
    sampler.wake();
    EXPECT_EQ(blocked.get(), Status::kWoken);

    kernel.events[0].sample({1});
    sampler.wake();
    EXPECT_EQ(must(sampler.read()).status, Status::kWoken);
    kernel.events[0].hang_up();
    EXPECT_EQ(must(sampler.read()).status, Status::kRecord);
    kernel.fail_next(Call::kPoll, ENOMEM);
    EXPECT_EQ(sampler.read().error().code, ENOMEM);
    EXPECT_EQ(must(sampler.read()).status, Status::kEnded);
}

TEST_F(PerfSampler, AProcessHasARingForEachCpuAndOneDescriptorThatComesToRest) {
    kernel.files["/proc/self/task/1/stat"] = kernel.files["/proc/self/task/2/stat"] = "";
    Sampler sampler = open(Scope::this_process());
    ASSERT_EQ(sampler.events().size(), 4U);
    EXPECT_EQ(kernel.calls[Call::kMap], 2U);
    EXPECT_FALSE(is_readable(sampler));
    for (auto [which, time] : {std::pair{3, 10}, {1, 30}, {0, 20}, {2, 40}})
        kernel.events[which].sample(
            {.ip = static_cast<uint64_t>(time), .origin = {.time = static_cast<uint64_t>(time)}});
    EXPECT_TRUE(is_readable(sampler));
    EXPECT_THAT(drain(sampler), ElementsAre(10, 20, 30, 40));
    kernel.events[0].hang_up();
    sampler.wake();
    EXPECT_TRUE(is_readable(sampler));
    EXPECT_EQ(must(sampler.read({})).status, Status::kWoken);
    EXPECT_EQ(must(sampler.read({})).status, Status::kTimedOut);
    EXPECT_FALSE(is_readable(sampler));
}

TEST_F(PerfSampler, AGroupsSamplesCarryAllItsReadings) {
    Sampler sampler = must(Sampler::open_group(
        {event.clock(CLOCK_MONOTONIC), Builder::software(PERF_COUNT_SW_PAGE_FAULTS).user_only()},
        {}, kRing, kernel));
    must(sampler.enable());
    kernel.events[0].sample({.readings = {{3}, {4}}});
    kernel.events[0].advance(9, 9);
    EXPECT_EQ(std::get<Sample>(sampler.decode(*sampler.try_read())).readings[1].raw_count, 4U);
    EXPECT_EQ(must(sampler.count()).raw_count, 9U);
    EXPECT_EQ(kernel.events[1].attributes.clockid, CLOCK_MONOTONIC);
}

TEST_F(PerfSampler, RefusalsNameTheirCauseAndLeaveNothingOpen) {
    auto refusal = [&](const Builder& what, size_t size = kRing) {
        return Sampler::open(what, {}, size, kernel).error();
    };
    EXPECT_THAT(refusal(Builder(event).period(0)).message, HasSubstr("a period or a frequency"));
    EXPECT_THAT(refusal(event, 0).message, HasSubstr("and a ring"));
    EXPECT_THAT(refusal(event, 5000).message, HasSubstr("power of two"));
    EXPECT_THAT(refusal(Builder(event).sample_user_stack(8192)).message, HasSubstr("too small"));
    kernel.files["/proc/sys/kernel/perf_event_max_sample_rate"] = "1000";
    EXPECT_THAT(refusal(Builder(event).frequency(1001)).message,
                HasSubstr("max_sample_rate, which is 1000"));
    kernel.fail_next(Call::kMap, ENOMEM);
    EXPECT_EQ(refusal(event).code, ENOMEM);
    kernel.lockable = kRing;
    EXPECT_EQ(refusal(event).cause, Cause::kLockedMemory);
    kernel.lockable = 2 * kRing;
    for (size_t left : {0, 1, 2}) {
        kernel.descriptors_left = left;
        EXPECT_EQ(refusal(event).cause, Cause::kDescriptors);
        EXPECT_EQ(std::pair(kernel.descriptors_left, kernel.lockable), std::pair(left, 2 * kRing));
    }
    kernel.descriptors_left = 3;
    EXPECT_THAT(error_of(open().events()[0].map_ring(kRing)), HasSubstr("has a ring already"));
}

}  // namespace
}  // namespace sonde::test
