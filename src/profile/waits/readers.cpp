#include "profile/waits/readers.hpp"

namespace sonde::profile {
namespace {

/// The functions of a row outside the kernel, from the root on.
std::vector<Index> path_of(const Profile& profile, RowId id) {
    std::vector<Index> path;
    for (Index stack = profile.threads[id.thread].samples.stack[id.row]; stack != kNone;
         stack = profile.stacks[stack].parent) {
        if (profile.frames[profile.stacks[stack].frame].category != Category::kKernel)
            path.push_back(profile.function_of(stack));
    }
    std::ranges::reverse(path);
    return path;
}

}  // namespace

Nanoseconds start_of_last_call(const Profile& profile, const Timeline& reader,
                               const WaitDetail& wait) {
    /// A call with fewer samples may be any of several short ones.
    constexpr int kLeastIntervals = 3;
    /// By then the reader has returned from unlocking.
    constexpr Nanoseconds kUnlocking = 200'000;
    size_t first = reader.around(wait.start, wait.end).first;
    size_t next = reader.around(wait.end, wait.end).first;
    size_t after = reader.around(wait.end + kUnlocking, wait.end + kUnlocking).first;
    while (after < reader.size() &&
           detail_of(profile, reader[after].row).kind == journal::WaitKind::kReady)
        after++;
    if (first == next) return wait.end;
    std::vector<Index> call = path_of(profile, reader[next - 1].row);
    std::vector<Index> later;
    if (after < reader.size()) later = path_of(profile, reader[after].row);
    if (call == later) return wait.end;
    // A thread that has exited leaves only its whole stack to go by.
    auto left = later.empty() ? call.end() : std::ranges::mismatch(call, later).in1;
    if (left != call.end()) call.erase(left + 1, call.end());

    size_t start = next;
    while (start > first &&
           std::ranges::mismatch(call, path_of(profile, reader[start - 1].row)).in1 == call.end())
        start--;
    if (reader.weight_of(start, next) < kLeastIntervals * profile.metrics[0].interval)
        return wait.end;
    return start == first ? wait.start : reader[start].start - 1;
}

}  // namespace sonde::profile
