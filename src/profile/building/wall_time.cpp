#include "profile/building/wall_time.hpp"

#include <algorithm>

namespace sonde::profile {
namespace {

void fit_waits(Thread& thread, Nanoseconds end, std::span<int64_t> wall,
               std::span<const int64_t> cpu) {
    const std::vector<Nanoseconds>& times = thread.samples.time;
    // A thread that became known only with its first row is at least as old as that row is long.
    if (times[0] <= thread.start) thread.start = std::max<Nanoseconds>(times[0] - wall[0], 0);
    Nanoseconds excess = thread.start - end;
    for (int64_t amount : wall) excess += amount;
    auto shorten = [&](size_t row, Nanoseconds wanted) {
        Nanoseconds part =
            std::max<Nanoseconds>(std::min({wanted, excess, wall[row] - cpu[row]}), 0);
        wall[row] -= part;
        excess -= part;
    };

    // Each row ends at its time. Taking the excess where the sum gets ahead of the clock spares the
    // long waits of a thread that has many short ones in another phase.
    Nanoseconds reached = thread.start;
    Nanoseconds waits = 0;
    for (size_t row = 0; row < wall.size(); row++) {
        shorten(row, reached + wall[row] - times[row]);
        reached += wall[row];
        waits += wall[row] - cpu[row];
    }
    // The rest is from CPU time that was reported late, and so cannot be placed.
    for (size_t row = 0; row < wall.size() && excess > 0 && waits > 0; row++) {
        Nanoseconds waited = wall[row] - cpu[row];
        double part = std::min(static_cast<double>(excess) / static_cast<double>(waits), 1.0);
        shorten(row, static_cast<Nanoseconds>(part * static_cast<double>(waited)) + 1);
        waits -= waited;
    }
}

}  // namespace

void fit_waits_into_lives(Profile& profile) {
    Index wall = profile.metric_named("wall");
    Index cpu = profile.metric_named("cpu");
    if (wall == kNone || cpu == kNone) return;
    for (Thread& thread : profile.threads) {
        Samples& samples = thread.samples;
        if (!samples.time.empty())
            fit_waits(thread, thread.end.value_or(profile.recording.duration), samples.values[wall],
                      samples.values[cpu]);
    }
}

}  // namespace sonde::profile
