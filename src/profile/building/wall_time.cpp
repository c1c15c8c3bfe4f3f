#include "profile/building/wall_time.hpp"

#include <algorithm>

namespace sonde::profile {
namespace {

/// Takes up to `amount` out of `wall`, in proportion to `part_of(row)` and at most that much from
/// each row. Returns what is left to take.
template <class PartOf>
double take_evenly(double amount, std::span<int64_t> wall, PartOf part_of) {
    if (amount <= 0) return 0;
    double sum = 0;
    for (size_t row = 0; row < wall.size(); row++) sum += static_cast<double>(part_of(row));
    for (size_t row = 0; row < wall.size() && amount > 0 && sum > 0; row++) {
        int64_t part = part_of(row);
        auto share = static_cast<int64_t>(static_cast<double>(part) * std::min(amount / sum, 1.0));
        int64_t taken = std::min({share + 1, part, static_cast<int64_t>(std::min(amount, 1e18))});
        wall[row] -= taken;
        amount -= static_cast<double>(taken);
        sum -= static_cast<double>(part);
    }
    return amount;
}

void fit_waits(Thread& thread, Nanoseconds end, Nanoseconds interval, std::span<int64_t> wall,
               std::span<const int64_t> cpu) {
    const std::vector<Nanoseconds>& times = thread.samples.time;
    // A thread that became known only with its first row is at least as old as that row is long.
    if (times[0] <= thread.start) thread.start = std::max<Nanoseconds>(times[0] - wall[0], 0);
    auto excess = static_cast<double>(thread.start - std::max(end, thread.start));
    for (int64_t amount : wall) excess += static_cast<double>(amount);

    auto waited = [&](size_t row) { return std::max<int64_t>(wall[row] - cpu[row], 0); };
    // The overlap is in the rows that stand for many short waits. Each row ends at its time, so a
    // row that is one long wait has hardly any other within it.
    auto doubtful = [&](size_t row) {
        if (waited(row) / 2 <= interval) return waited(row);
        auto own = times.begin() + static_cast<ptrdiff_t>(row);
        int64_t within = own - std::upper_bound(times.begin(), own, *own - waited(row));
        return std::min(within, waited(row) / interval) * interval;
    };
    excess = take_evenly(excess, wall, doubtful);
    excess = take_evenly(excess, wall, waited);
    // One sample can weigh more than a short thread's whole life.
    take_evenly(excess, wall, [&](size_t row) { return wall[row]; });
}

}  // namespace

void fit_waits_into_lives(Profile& profile) {
    Index wall = profile.metric_named("wall");
    Index cpu = profile.metric_named("cpu");
    if (wall == kNone || cpu == kNone) return;
    Nanoseconds interval = std::max<Nanoseconds>(profile.metrics[cpu].interval, 1);
    for (Thread& thread : profile.threads) {
        Samples& samples = thread.samples;
        if (!samples.time.empty())
            fit_waits(thread, thread.end.value_or(profile.recording.duration), interval,
                      samples.values[wall], samples.values[cpu]);
    }
}

void share_wall_time_of_short_threads(Profile& profile) {
    Index wall = profile.metric_named("wall");
    Index cpu = profile.metric_named("cpu");
    if (wall == kNone || cpu == kNone) return;
    // By process: copies of the rows that were cut, each with the wall time that it has lost.
    std::vector<Samples> cut_rows(profile.processes.size(),
                                  {.values = decltype(Samples::values)(profile.metrics.size())});
    // A thread that lives much longer than this would have had a sample of its own.
    Nanoseconds heaviest = 0;
    for (const Thread& thread : profile.threads) {
        for (size_t row = 0; row < thread.samples.time.size(); row++) {
            int64_t lost = thread.samples.values[cpu][row] - thread.samples.values[wall][row];
            if (lost <= 0) continue;
            cut_rows[thread.process].append(thread.samples, row);
            cut_rows[thread.process].values[wall].back() = lost;
            heaviest = std::max(heaviest, thread.samples.values[cpu][row]);
        }
    }
    std::vector<size_t> next_rows(cut_rows.size());
    for (Thread& thread : profile.threads) {
        Samples& cut = cut_rows[thread.process];
        size_t& row = next_rows[thread.process];
        if (row == cut.time.size() || !thread.end) continue;
        Nanoseconds life = *thread.end - thread.start;
        if (life / 2 > heaviest) continue;
        Nanoseconds room = life;
        for (int64_t amount : thread.samples.values[wall]) room -= std::min(amount, room);
        Samples added{.values = decltype(Samples::values)(profile.metrics.size())};
        while (room > 0 && row < cut.time.size()) {
            Nanoseconds part = std::min(room, cut.values[wall][row]);
            added.append(cut, row);
            added.time.back() = *thread.end;
            for (Index metric = 0; metric < added.values.size(); metric++)
                added.values[metric].back() = metric == wall ? part : 0;
            room -= part;
            cut.values[wall][row] -= part;
            if (cut.values[wall][row] == 0) row++;
        }
        thread.samples.merge(added);
    }
}

}  // namespace sonde::profile
