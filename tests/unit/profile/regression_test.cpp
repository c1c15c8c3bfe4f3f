#include "profile/diff/comparison.hpp"
#include "support.hpp"

namespace sonde::test::regression {
namespace {

/// A stack, root first, with its milliseconds. Functions that begin with "k_" are the kernel's.
struct Row {
    std::string stack;
    int64_t cpu = 0;
    int64_t waited = 0;
    /// 0 for one for each millisecond.
    uint32_t samples = 0;
};

profile::Profile make_run(const std::vector<Row>& rows, uint8_t build = 1) {
    profile::Profile run{.metrics = {{"wall", kMillisecond}, {"cpu", kMillisecond}}};
    run.libraries.push_back({.path = "app", .identity = {{build}}});
    profile::Samples& samples = run.threads.emplace_back().samples;
    samples.values.resize(2);
    for (const Row& row : rows) {
        Index stack = kNone;
        for (std::string_view rest = row.stack; !rest.empty();) {
            std::string_view name = take_until(rest, ';');
            bool in_kernel = name.starts_with("k_");
            run.recording.samples_kernel |= in_kernel;
            run.frames.push_back(
                {.function = run.functions.intern({run.strings.intern(name), 0}),
                 .category = in_kernel ? profile::Category::kKernel : profile::Category::kUser});
            run.stacks.push_back({stack, next_index(run.frames) - 1});
            stack = next_index(run.stacks) - 1;
        }
        samples.stack.push_back(stack);
        samples.values[0].push_back((row.cpu + row.waited) * kMillisecond);
        samples.values[1].push_back(row.cpu * kMillisecond);
        samples.counts.push_back(row.samples != 0 ? row.samples : static_cast<uint32_t>(row.cpu));
        run.recording.cpu_time += row.cpu * kMillisecond;
        run.recording.duration += (row.cpu + row.waited) * kMillisecond;
    }
    return run;
}

constexpr Index kWall = 0;
constexpr Index kCpu = 1;

diff::Differences compare(const profile::Profile& before, const profile::Profile& after,
                          Index metric = kCpu, bool is_inclusive = false, int runs = 5) {
    diff::Comparison comparison(is_inclusive, true);
    for (int run = 0; run < runs; run++) {
        must(comparison.add(diff::Side::kOld, before, metric));
        must(comparison.add(diff::Side::kNew, after, metric));
    }
    return comparison.judge();
}

TEST(Regression, TimeThatOnlyMovesIsNone) {
    using Rows = std::vector<Row>;
    const std::vector<std::pair<Rows, Rows>> changes{
        // Renamed, also to a name that was taken.
        {{{"main;parse", 900}, {"main;scan", 100}}, {{"main;read", 900}, {"main;scan", 100}}},
        {{{"main;parse", 900}, {"main;scan", 100}}, {{"main;scan", 900}, {"main;lex", 100}}},
        // Inlined: everywhere, at one of two calls, and through two levels.
        {{{"main;a", 100}, {"main;a;b", 900}}, {{"main;a", 1000}}},
        {{{"main;a", 100}, {"main;a;b", 900}}, {{"main;a", 600}, {"main;a;b", 400}}},
        {{{"main;a;b", 900}, {"main;c;a;b", 100}}, {{"main", 900}, {"main;c;a;b", 100}}},
        // Stripped, with code that has moved onto other code's addresses.
        {{{"app+0x10;app+0x20", 900}, {"app+0x10;app+0x30", 100}},
         {{"app+0x20;app+0x30", 900}, {"app+0x20;app+0x40", 100}}},
        {{{"main;a", 1000}}, {{"app+0x20;app+0x30", 1000}}},
        // The kernel's time, as each engine and user sees it.
        {{{"main;read;k_read;k_copy", 900}, {"main", 100}},
         {{"main;read;[kernel]", 900}, {"main", 100}}},
        {{{"main;read;k_copy", 900}, {"main;read", 100}},
         {{"[kernel]", 900, 0, 1}, {"main;read", 100}}},
        {{{"main;read", 990}, {"[kernel]", 10}}, {{"main;read", 100}, {"[kernel]", 900}}},
        {{{"main;a", 1000}}, {{"main;a", 100}, {"[cut: no permission to sample]", 900}}},
        {{{"main;a;b", 1000}}, {{"main;a;b", 100}, {"[cut: no unwind info];b", 900}}}};
    for (const auto& [first, second] : changes) {
        for (bool is_inclusive : {false, true}) {
            profile::Profile one = make_run(first, 1);
            profile::Profile other = make_run(second, 2);
            EXPECT_EQ(compare(one, other, kCpu, is_inclusive).worst.growth, 0) << second[0].stack;
            EXPECT_EQ(compare(other, one, kCpu, is_inclusive).worst.growth, 0) << second[0].stack;
        }
    }
}

TEST(Regression, IsFoundInAFunctionThoughAnUnrelatedOneGotFaster) {
    profile::Profile before = make_run({{"main;a;old_name", 200}, {"main;b", 800}});
    for (const char* slower : {"main;a", "main;a;old_name;k_copy", "main;a;new_name"}) {
        for (bool is_inclusive : {false, true}) {
            profile::Profile after = make_run({{slower, 600}, {"main;b", 400}});
            before.recording.samples_kernel = after.recording.samples_kernel;
            EXPECT_DOUBLE_EQ(compare(before, after, kCpu, is_inclusive).worst.growth, 0.4)
                << slower;
        }
    }
}

TEST(Regression, OneLongWaitOrStretchInTheKernelIsNoChance) {
    profile::Profile before = make_run({{"main", 200}});
    profile::Profile waiting = make_run({{"main", 200}, {"main;sleep", 0, 400, 1}});
    EXPECT_DOUBLE_EQ(compare(before, waiting, kWall, false, 1).worst.growth, 2);
    diff::Regression elapsed = compare(before, waiting, kCpu, false, 1).worst;
    EXPECT_EQ(std::pair(elapsed.subject, elapsed.growth),
              std::pair(diff::Regression::Subject::kElapsed, 2.0));
    for (const char* stack : {"[kernel]", "main;read;[kernel]", "main;read"}) {
        diff::Differences found =
            compare(before, make_run({{"main", 200}, {stack, 100, 0, 1}}), kCpu, false, 1);
        EXPECT_DOUBLE_EQ(found.worst.growth, 0.5) << stack;
    }
}

TEST(Regression, AFewHeavySamplesProveNothingAboutAFunction) {
    profile::Profile before =
        make_run({{"main;a", 9000}, {"main;b", 100, 0, 1}, {"main;c", 300, 0, 3}});
    profile::Profile after =
        make_run({{"main;a", 9000}, {"main;b", 300, 0, 3}, {"main;c", 100, 0, 1}});
    EXPECT_EQ(compare(before, after, kCpu, false, 1).worst.growth, 0);
}

TEST(Regression, AddressesAreRowsOnlyWithinOneBuild) {
    std::vector<Row> rows{{"app+0x10", 900}, {"app+0x20", 100}};
    EXPECT_EQ(compare(make_run(rows, 1), make_run(rows, 1)).functions.size(), 2U);
    auto functions = compare(make_run(rows, 1), make_run(rows, 2)).functions;
    ASSERT_EQ(functions.size(), 1U);
    EXPECT_EQ(functions[0].name, "[code without names in app]");
}

}  // namespace
}  // namespace sonde::test::regression
