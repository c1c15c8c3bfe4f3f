// The parts of the library that threads share without locks, under ThreadSanitizer.
#include <gtest/gtest.h>

#include <cstring>
#include <thread>

#include "heap/block_set.hpp"
#include "in_process/state/leases.hpp"
#include "in_process/state/ring.hpp"
#include "in_process/state/threads.hpp"
#include "os/clock.hpp"

namespace sonde::in_process {
namespace {

template <class Body>
std::vector<std::jthread> start_threads(int count, Body body) {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int i = 0; i < count; i++) threads.emplace_back(body, i);
    return threads;
}

TEST(RecordRing, EveryRecordArrivesWholeAndInItsWritersOrderOrIsCounted) {
    constexpr int kWriters = 4;
    constexpr uint32_t kEach = 30'000;
    RecordRing ring(4096);
    ASSERT_TRUE(ring.prepare());
    auto writers = start_threads(kWriters, [&](int writer) {
        for (uint32_t number = 1; number <= kEach; number++) {
            std::array<uint32_t, 2> header{static_cast<uint32_t>(writer), number};
            Buffer filling(number % 301, static_cast<uint8_t>(number));
            if (!ring.push({bytes_of(std::span<uint32_t>(header)), filling}))
                std::this_thread::yield();
        }
    });
    std::array<uint32_t, kWriters> last{};
    uint64_t received = 0;
    Buffer record;
    for (uint64_t dropped = 0; received + dropped < kWriters * kEach;
         dropped += ring.take_dropped()) {
        while (ring.pop(ring.end(), record)) {
            std::array<uint32_t, 2> header{};
            std::memcpy(header.data(), record.data(), sizeof header);
            auto [writer, number] = header;
            ASSERT_GT(number, std::exchange(last.at(writer), number));
            ASSERT_EQ(Buffer(record.begin() + sizeof header, record.end()),
                      Buffer(number % 301, static_cast<uint8_t>(number)));
            received++;
        }
        std::this_thread::yield();
    }
    EXPECT_GT(received, 1000U);
}

TEST(LeasePool, NothingIsFreedWhileAHolderCanSeeItAndNoPlaceIsShared) {
    LeasePool pool;
    std::array<uint64_t, 3> uses{};
    std::atomic<int*> published = new int(7);
    std::atomic<bool> is_done = false;
    auto holders = start_threads(4, [&](int /*number*/) {
        while (!is_done) {
            if (auto place = pool.take(uses.size())) {
                uses[*place] += *published.load() == 7 ? 1 : 0;
                pool.give_back(*place);
            }
            std::this_thread::yield();
        }
    });
    for (int i = 0; i < 20'000; i++) {
        std::unique_ptr<int> old(published.exchange(new int(7)));
        for (LeasePool::Mark mark = pool.mark(); !pool.has_passed(mark);) std::this_thread::yield();
        *old = 0;
    }
    is_done = true;
    holders.clear();
    delete published;
    EXPECT_GT(uses[0], 0U);
}

std::string value_for(uint64_t stamp) {
    return std::to_string(stamp) + std::string(stamp % 200, 'x');
}

TEST(ThreadLabels, AReaderGetsTheValueOfItsTimeOrNothingButNeverAMixture) {
    ThreadLabels& labels = claim_slot()->labels;
    std::atomic<uint64_t> latest = 0;
    std::atomic<uint64_t> found = 0;
    std::atomic<bool> is_done = false;
    auto readers = start_threads(1, [&](int /*number*/) {
        ThreadLabels::Packed buffer;
        for (uint64_t i = 0; !is_done; i++) {
            uint64_t stamp = latest.load(std::memory_order_acquire);
            if (stamp <= 100) continue;
            stamp -= i % 100;
            auto packed = labels.read(stamp, buffer);
            if (!packed) continue;
            ASSERT_EQ(*packed, std::string("key") + '\0' + value_for(stamp) + '\0');
            found++;
        }
    });
    for (uint64_t stamp = 1; stamp < 200'000 || (found < 1000 && !HasFailure()); stamp++) {
        labels.set("key", value_for(stamp).c_str(), stamp);
        latest.store(stamp, std::memory_order_release);
    }
    is_done = true;
}

TEST(ThreadSlots, ThreadsThatComeAndGoNeverShareOneAndReuseThem) {
    auto parents = start_threads(4, [](int /*number*/) {
        for (int i = 0; i < 300; i++) {
            std::jthread([] {
                ThreadSlot* slot = claim_slot();
                std::string tid = std::to_string(own_tid());
                slot->labels.set("tid", tid.c_str(), 0);
                std::this_thread::yield();
                ThreadLabels::Packed buffer;
                EXPECT_EQ(slot->labels.read(0, buffer), std::string("tid") + '\0' + tid + '\0');
                EXPECT_EQ(slot_at(own_tid(), monotonic_now()), slot);
            }).join();
        }
    });
    parents.clear();
    size_t slots = 0;
    for (const ThreadSlot* slot = first_slot(); slot != nullptr; slot = slot->next) slots++;
    EXPECT_LT(slots, 20U);
}

TEST(Requests, AnAnswerCoversAllThatWasStoredBeforeAsking) {
    Requests requests;
    std::array<std::atomic<int>, 3> wanted{};
    std::array<std::atomic<int>, 3> served{};
    std::atomic<int> askers_left = 3;
    auto askers = start_threads(3, [&](int asker) {
        for (int i = 1; i <= 3000; i++) {
            wanted[asker].store(i, std::memory_order_relaxed);
            EXPECT_TRUE(requests.await(requests.ask(), kForever));
            EXPECT_EQ(served[asker].load(std::memory_order_relaxed), i);
        }
        askers_left--;
        doorbell.ring();
    });
    for (uint32_t seen = doorbell.value(); askers_left > 0; seen = doorbell.value()) {
        uint32_t ticket = requests.latest();
        for (size_t i = 0; i < wanted.size(); i++)
            served[i].store(wanted[i].load(std::memory_order_relaxed), std::memory_order_relaxed);
        requests.answer(ticket);
        doorbell.wait(seen, kForever);
    }
}

TEST(BlockSet, AReaderFindsItsBlockWhileOthersComeAndGo) {
    static heap::BlockSet set;
    auto own_block = [](int reader) { return static_cast<Address>(reader + 1) << 32; };
    for (int reader = 0; reader < 2; reader++) ASSERT_TRUE(set.insert({own_block(reader)}));
    std::atomic<bool> is_done = false;
    auto readers = start_threads(2, [&](int reader) {
        while (!is_done)
            ASSERT_TRUE(set.may_hold(own_block(reader)) && set.seems_to_hold(own_block(reader)));
    });
    for (int round = 0; round < 20; round++) {
        for (Address start = 16; start < 20'000; start += 16) EXPECT_TRUE(set.insert({start}));
        for (Address start = 16; start < 20'000; start += 16) set.erase(start);
    }
    is_done = true;
}

}  // namespace
}  // namespace sonde::in_process
