#include <asm/perf_regs.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <future>
#include <latch>

#include "sonde/perf.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using namespace perf;
using namespace std::chrono_literals;
using Status = Sampler::Status;

constexpr int kWatchdogMilliseconds = 120'000;

Builder page_faults() { return Builder::software(PERF_COUNT_SW_PAGE_FAULTS).user_only(); }

/// Pages that have never been touched.
class Pages {
public:
    static constexpr size_t kCount = 100;
    Pages() { madvise(start_, kCount * size_, MADV_NOHUGEPAGE); }
    Pages(const Pages&) = delete;
    ~Pages() { munmap(start_, kCount * size_); }

    uint64_t address(size_t page) const {
        return reinterpret_cast<uint64_t>(start_) + page * size_;
    }
    /// A sanitizer's own memory would fault too.
    [[gnu::no_sanitize_address]] void touch() const {
        for (size_t page = 0; page < kCount; page++)
            static_cast<volatile char*>(start_)[page * size_] = 1;
    }

private:
    size_t size_ = static_cast<size_t>(getpagesize());
    void* start_ =
        mmap(nullptr, kCount* size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

volatile uint64_t watched = 0;
Builder writes() {
    return Builder::breakpoint(Access::kWrite, reinterpret_cast<uint64_t>(&watched), 8).user_only();
}
[[gnu::noinline]] void write_watched() { watched = 1; }
void repeat_write(int times) {
    while (times-- > 0) write_watched();
}

/// The machine's own kernel.
struct PerfLive : testing::Test {
    void SetUp() override {
        if (auto probe = Counter::open(page_faults()); !probe)
            GTEST_SKIP() << probe.error().message;
    }
};
struct PerfBreakpoint : testing::Test {
    void SetUp() override {
        if (auto probe = Counter::open(writes()); !probe) GTEST_SKIP() << probe.error().message;
    }
};

TEST_F(PerfLive, CountsKnownPageFaultsExactly) {
    ThreadCounter counter = must(ThreadCounter::open(page_faults()));
    // The first rounds fault in this code too. One in which the kernel moves a page has more.
    uint64_t fewest = UINT64_MAX;
    for (int round = 0; round < 5; round++) {
        Pages pages;
        must(counter.reset());
        must(counter.enable());
        pages.touch();
        must(counter.disable());
        fewest = std::min(fewest, must(must(counter.read()).value()));
    }
    EXPECT_EQ(fewest, Pages::kCount);
}

TEST_F(PerfBreakpoint, AGroupCountsWritesAndCallsExactly) {
    Builder calls =
        Builder::breakpoint(Access::kExecute, reinterpret_cast<uint64_t>(&write_watched))
            .user_only();
    Group group =
        must(Group::open({Builder::software(PERF_COUNT_SW_TASK_CLOCK).user_only().pinned(),
                          writes().pinned(), calls}));
    repeat_write(5);
    EXPECT_EQ(must(group.read())[1].value().error().cause, Cause::kNeverRan);
    for (int round = 0; round < 2; round++) {
        must(group.reset());
        must(group.enable());
        repeat_write(123);
        watched = 2;
        must(group.disable());
        repeat_write(5);
        std::vector<Reading> readings = must(group.read());
        EXPECT_GT(must(readings[0].value()), 0U);
        EXPECT_EQ(must(readings[1].value()), 124U);
        EXPECT_EQ(must(readings[2].value()), 123U);
    }
}

TEST_F(PerfBreakpoint, AProcessHasItsOldAndItsNewThreads) {
    std::latch go(1);
    std::jthread old([&] {
        go.wait();
        repeat_write(20);
    });
    Counter counter = must(Counter::open(writes(), Scope::this_process()));
    Sampler sampler = must(Sampler::open(writes().period(1).sample(PERF_SAMPLE_TID),
                                         Scope::this_process(), 16 * kKiB));
    must(counter.enable());
    must(sampler.enable());
    go.count_down();
    old.join();
    std::thread(repeat_write, 300).join();
    repeat_write(1);
    EXPECT_EQ(must(must(counter.read()).value()), 321U);
    EXPECT_EQ(must(must(sampler.count()).value()), 321U);
    must(counter.reset());
    EXPECT_EQ(must(counter.read()).raw_count, 0U);
    std::map<uint32_t, int> by_thread;
    while (auto record = sampler.try_read())
        by_thread[std::get<Sample>(sampler.decode(*record)).tid]++;
    EXPECT_THAT(by_thread, testing::UnorderedElementsAre(testing::Pair(gettid(), 1),
                                                         testing::Pair(testing::_, 20),
                                                         testing::Pair(testing::_, 300)));
}

TEST_F(PerfBreakpoint, RunningOutOfThemIsTold) {
    std::vector<Counter> counters;
    Result<Counter> next = Counter::open(writes());
    for (; next && counters.size() < 100; next = Counter::open(writes()))
        counters.push_back(*std::move(next));
    EXPECT_EQ(next.error().cause, Cause::kBusy);
}

TEST_F(PerfLive, ASamplesFieldsAreWhereTheKernelPutsThem) {
    Builder event = page_faults()
                        .period(1)
                        .clock(CLOCK_MONOTONIC)
                        .sample_user_stack(64)
                        .sample_user_registers(1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP);
    event.sample(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                 PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                 PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_WEIGHT |
                 PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_REGS_INTR |
                 PERF_SAMPLE_CODE_PAGE_SIZE | PERF_SAMPLE_DATA_PAGE_SIZE);
    event.attributes().sample_regs_intr = 1 << PERF_REG_X86_IP;
    event.attributes().read_format = PERF_FORMAT_ID;
    Sampler sampler = must(Sampler::open_group({event, page_faults()}));
    Pages pages;
    auto now = [] {
        return static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
    };
    uint64_t start = now();
    must(sampler.enable());
    pages.touch();
    must(sampler.disable());
    size_t page = 0;
    for (uint64_t count = 1; auto record = sampler.try_read(); count++) {
        auto s = std::get<Sample>(sampler.decode(*record));
        if (s.address != pages.address(page)) continue;
        page++;
        ASSERT_EQ(std::tuple(s.pid, s.tid, s.period, s.stream_id),
                  std::tuple(uint32_t(getpid()), uint32_t(gettid()), 1U, s.id));
        ASSERT_EQ(std::tuple(s.readings.size(), s.readings[0].raw_count, s.readings[0].id),
                  std::tuple(2U, count, s.id));
        ASSERT_TRUE(s.time > start && s.time < now());
        ASSERT_EQ(std::tuple(s.callchain[0], s.callchain[1]),
                  std::tuple(uint64_t{PERF_CONTEXT_USER}, s.ip));
        ASSERT_EQ(std::tuple(*s.user_registers.get(PERF_REG_X86_IP),
                             *s.interrupt_registers.get(PERF_REG_X86_IP)),
                  std::tuple(s.ip, s.ip));
        ASSERT_EQ(std::tuple(s.user_stack.size(), s.data_page_size), std::tuple(64U, 0U));
        ASSERT_GE(s.code_page_size, 4096U);
    }
    EXPECT_EQ(page, Pages::kCount);
}

TEST_F(PerfLive, AnEventLoopSeesRecordsWakesAndTheEnd) {
    std::promise<int> tid;
    std::latch go(1);
    std::jthread thread([&] {
        tid.set_value(gettid());
        go.wait();
        pthread_setname_np(pthread_self(), "renamed");
    });
    Builder event =
        Builder::software(PERF_COUNT_SW_DUMMY).user_only().track_tasks().track_switches();
    Sampler sampler = must(Sampler::open(event, Scope::thread(tid.get_future().get())));
    int loop = epoll_create1(0);
    epoll_event ready{.events = EPOLLIN};
    epoll_ctl(loop, EPOLL_CTL_ADD, sampler.descriptor(), &ready);
    EXPECT_EQ(epoll_wait(loop, &ready, 1, 0), 0);
    EXPECT_EQ(must(sampler.read(5ms)).status, Status::kTimedOut);
    auto blocked = std::async(std::launch::async, [&] { return must(sampler.read()).status; });
    sampler.wake();
    EXPECT_EQ(blocked.get(), Status::kWoken);
    must(sampler.enable());
    go.count_down();
    std::string name;
    Sampler::Next next;
    while (next.status != Status::kEnded &&
           epoll_wait(loop, &ready, 1, kWatchdogMilliseconds) == 1) {
        while ((next = must(sampler.read({}))).status == Status::kRecord) {
            Decoded decoded = sampler.decode(next.record);
            if (const auto* renamed = std::get_if<Name>(&decoded)) name = renamed->name.text();
        }
    }
    EXPECT_EQ(std::pair(next.status, name), std::pair(Status::kEnded, std::string("renamed")));
    EXPECT_EQ(epoll_wait(loop, &ready, 1, 0), 0);
    close(loop);
}

TEST_F(PerfLive, TheLimitOnDescriptorsAndAFolderThatIsNoCgroup) {
    rlimit before{};
    getrlimit(RLIMIT_NOFILE, &before);
    EXPECT_FALSE(Counter::open(page_faults(), Scope::cgroup("/")));
    rlimit none{0, before.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
    Result<Counter> counter = Counter::open(page_faults());
    Result<Counter> of_process = Counter::open(page_faults(), Scope::this_process());
    setrlimit(RLIMIT_NOFILE, &before);
    EXPECT_EQ(counter.error().cause, Cause::kDescriptors);
    EXPECT_EQ(of_process.error().cause, Cause::kDescriptors);
}

TEST_F(PerfLive, RdpmcAgreesWithTheSystemCall) {
    auto counter = ThreadCounter::open(Builder::hardware(PERF_COUNT_HW_INSTRUCTIONS).user_only());
    if (!counter) GTEST_SKIP() << counter.error().message;
    must(counter->enable());
    std::optional<Reading> first = counter->read_in_user_space();
    if (!first) GTEST_SKIP() << "the kernel does not offer rdpmc";
    repeat_write(10'000);
    Reading second = must(counter->read());
    must(counter->disable());
    // A disabled counter is read by the kernel.
    Reading third = must(counter->read());
    EXPECT_GE(second.raw_count, first->raw_count + 10'000);
    EXPECT_LT(third.raw_count - second.raw_count, 100'000U);
}

}  // namespace
}  // namespace sonde::test
