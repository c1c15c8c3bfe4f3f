#include <cmath>
#include <map>
#include <memory>

#include "heap/block_set.hpp"
#include "heap/ledger.hpp"
#include "profile/building/heap_builder.hpp"
#include "profile/heap_period.hpp"
#include "support.hpp"

namespace sonde::heap {
namespace {

using profile::HeapMetric;

TEST(Poisson, TheChanceIsThatOfTheMathLibrary) {
    for (int step = -120; step < 30; step++) {
        double x = std::pow(1.3, step);
        EXPECT_NEAR(poisson::chance_within(x) / -std::expm1(-x), 1, 1e-13) << x;
    }
}

TEST(Poisson, GapsAreExponentialAndIndependent) {
    constexpr int kCount = 200'000;
    constexpr auto kMean = static_cast<double>(poisson::kDefaultHeapInterval);
    poisson::Random random(1);
    std::vector<double> gaps(kCount);
    for (double& gap : gaps)
        gap = static_cast<double>(draw_gap(poisson::kDefaultHeapInterval, random)) / kMean;
    double sum = 0;
    double covariance = 0;
    for (size_t i = 1; i < gaps.size(); i++) {
        sum += gaps[i];
        covariance += (gaps[i] - 1) * (gaps[i - 1] - 1);
    }
    EXPECT_NEAR(sum / kCount, 1, 4 / std::sqrt(kCount));
    EXPECT_NEAR(covariance / kCount, 0, 4 / std::sqrt(kCount));
    // Kolmogorov and Smirnov's test, at 0.1%.
    std::ranges::sort(gaps);
    double distance = 0;
    for (int i = 0; i < kCount; i++)
        distance = std::max(distance, std::abs(-std::expm1(-gaps[i]) - (i + 0.5) / kCount));
    EXPECT_LT(distance, 1.95 / std::sqrt(kCount));
}

TEST(Poisson, EstimatesAreUnbiasedForEverySizeAndInterval) {
    constexpr int kBlocks = 100'000;
    poisson::Random random(2);
    for (uint64_t interval : {2, 3, 100, 4096}) {
        for (uint64_t size : {1, 7, 100, 5000, 100'000}) {
            poisson::Estimate sum;
            for (int i = 0; i < kBlocks; i++) {
                if (draw_gap(interval, random) > size) continue;
                poisson::Estimate one = estimate_from(size, interval, random);
                sum = {sum.bytes + one.bytes, sum.objects + one.objects};
            }
            double chance = -std::expm1(-static_cast<double>(size) / static_cast<double>(interval));
            double bound = 4 * std::sqrt(kBlocks * ((1 - chance) / chance + chance / 4));
            EXPECT_NEAR(static_cast<double>(sum.objects), kBlocks, bound)
                << size << " " << interval;
            EXPECT_NEAR(static_cast<double>(sum.bytes) / static_cast<double>(size), kBlocks, bound);
        }
    }
}

TEST(BlockSet, AgreesWithAMapWhileItGrowsAndShrinks) {
    auto set = std::make_unique<BlockSet>();
    std::map<Address, uint64_t> model;
    poisson::Random random(3);
    for (uint64_t step = 1; step <= 60'000; step++) {
        // Half of them share one place in the filter, whose count then overflows.
        Address start = (random.next() % 1500 + 1) << (step % 2 == 0 ? 4 : 20);
        bool is_held = model.contains(start);
        ASSERT_EQ(set->seems_to_hold(start), is_held);
        if (is_held) {
            ASSERT_TRUE(set->may_hold(start));
            ASSERT_EQ(set->find(start).value_or(Block()).id, model[start]);
            set->erase(start);
            model.erase(start);
        } else if (step / 20'000 != 1) {
            ASSERT_TRUE(set->insert({start, 16, model[start] = step}));
        }
        ASSERT_EQ(set->size(), model.size());
    }
}

/// Reads a ledger's events as a profile does. A site's number is its stack.
struct Reader final : journal::EventSink {
    void write(const journal::Event& event) override {
        std::visit(
            [&](const auto& typed) {
                if constexpr (requires { builder.add(typed); }) builder.add(typed);
            },
            event);
    }
    static std::map<Index, int64_t> sums(const std::vector<profile::HeapRow>& rows,
                                         HeapMetric which) {
        std::map<Index, int64_t> by_site;
        for (const profile::HeapRow& row : rows) by_site[row.stack] += row.values[raw(which)];
        std::erase_if(by_site, [](const auto& entry) { return entry.second == 0; });
        return by_site;
    }

    profile::HeapBuilder builder;
    Ledger::Books books{*this, 0, [this](journal::AllocationEvent event, std::string_view site) {
                            event.stack = static_cast<unsigned char>(site[0]);
                            builder.add(event, 0);
                        }};
};

TEST(Ledger, LiveAndPeakBytesAreExactWheneverItSettlesOrRestates) {
    for (uint64_t seed = 0; seed < 200; seed++) {
        poisson::Random random(seed);
        Reader reader;
        Ledger ledger(1, seed, 0);
        ledger.redeclare(reader.books, 0);
        std::vector<std::tuple<uint64_t, Index, int64_t>> blocks;
        std::map<Index, int64_t> live;
        std::map<Index, int64_t> allocated;
        std::map<Index, int64_t> at_peak;
        int64_t total = 0;
        int64_t peak = 0;
        for (uint64_t id = 1; id < 300; id++) {
            auto time = static_cast<Nanoseconds>(id);
            if (blocks.empty() || random.next() % 2 == 0) {
                auto [unused, site, size] = blocks.emplace_back(id, random.next() % 5, id % 97 + 1);
                ledger.allocate(id, size, time, std::string(1, static_cast<char>(site)));
                live[site] += size;
                allocated[site] += size;
                total += size;
            } else {
                std::swap(blocks[random.next() % blocks.size()], blocks.back());
                auto [freed, site, size] = blocks.back();
                blocks.pop_back();
                ledger.release(freed, size, time);
                live[site] -= size;
                if (live[site] == 0) live.erase(site);
                total -= size;
            }
            if (total > peak) std::tie(peak, at_peak) = std::pair(total, live);
            if (random.next() % 10 == 0) ledger.settle(reader.books);
            if (random.next() % 50 == 0) ledger.redeclare(reader.books, time);
        }
        ledger.settle(reader.books);
        auto rows = reader.builder.finish();
        EXPECT_EQ(Reader::sums(rows, HeapMetric::kLiveBytes), live) << seed;
        EXPECT_EQ(Reader::sums(rows, HeapMetric::kAllocBytes), allocated) << seed;
        EXPECT_EQ(Reader::sums(rows, HeapMetric::kPeakBytes), at_peak) << seed;
        EXPECT_LE(ledger.group_count(), blocks.size());
    }
}

TEST(Ledger, WhatWasLiveIsKnownForEveryTimeAtWhichItSettled) {
    for (uint64_t seed = 0; seed < 50; seed++) {
        poisson::Random random(seed);
        Reader reader;
        Ledger ledger(1, seed, 0);
        ledger.redeclare(reader.books, 0);
        std::map<uint64_t, int64_t> blocks;
        std::map<Nanoseconds, std::pair<int64_t, int64_t>> history;
        int64_t total = 0;
        for (uint64_t id = 1; id <= 300; id++) {
            auto time = static_cast<Nanoseconds>(id);
            if (auto block = blocks.lower_bound(random.next() % id * 2); block != blocks.end()) {
                ledger.release(block->first, block->second, time);
                total -= block->second;
                blocks.erase(block);
            } else {
                total += blocks[id] = static_cast<int64_t>(id % 97 + 1);
                ledger.allocate(id, blocks[id], time, id % 2 == 0 ? "a" : "b");
            }
            if (id % 20 != 0) continue;
            ledger.settle(reader.books);
            history[time] = {total, std::ssize(blocks)};
        }
        profile::Profile profile;
        profile.threads.emplace_back();
        add_heap_rows(profile, reader.builder.finish());
        const profile::Samples& samples = profile.threads[0].samples;
        for (auto [time, expected] : history) {
            std::pair<int64_t, int64_t> sum;
            for (size_t row = 0; row < samples.time.size(); row++) {
                profile::Blocks live = live_at(profile::HeapColumns(profile), samples, row, time);
                sum = {sum.first + live.bytes, sum.second + live.objects};
            }
            EXPECT_EQ(sum, expected) << seed << " at " << time;
        }
    }
}

}  // namespace
}  // namespace sonde::heap
