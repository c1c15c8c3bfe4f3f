#pragma once

#include <algorithm>

#include "profile/waits/blocking.hpp"

namespace sonde::profile {

/// A row, with the time over which its weight is spread. A sample on the CPU is an instant.
struct Stretch {
    Nanoseconds start = 0;
    Nanoseconds end = 0;
    Nanoseconds weight = 0;
    RowId row;
};

/// Stretches in the order of their ends.
class Timeline {
public:
    /// Indexes. All stretches that meet some time are from `first` to `last`, and those from
    /// `first_inside` to `last_inside` lie wholly within it.
    struct Range {
        size_t first, first_inside, last_inside, last;
    };

    void add(Stretch stretch) { stretches_.push_back(stretch); }
    /// Call it after the last `add`.
    void index() {
        std::ranges::stable_sort(stretches_, {}, &Stretch::end);
        earliest_starts_.resize(stretches_.size() + 1, INT64_MAX);
        weights_after_.resize(stretches_.size() + 1);
        for (size_t i = stretches_.size(); i-- > 0;) {
            earliest_starts_[i] = std::min(earliest_starts_[i + 1], stretches_[i].start);
            weights_after_[i] = weights_after_[i + 1] + stretches_[i].weight;
        }
    }
    Range around(Nanoseconds start, Nanoseconds end) const {
        auto ending_by = [&](Nanoseconds time) -> size_t {
            return std::ranges::upper_bound(stretches_, time, {}, &Stretch::end) -
                   stretches_.begin();
        };
        auto starting_by = [&](Nanoseconds time) -> size_t {
            return std::ranges::upper_bound(earliest_starts_, time) - earliest_starts_.begin();
        };
        size_t first = ending_by(start);
        size_t last = std::max(first, starting_by(end));
        size_t first_inside = std::clamp(starting_by(start - 1), first, last);
        return {first, first_inside, std::clamp(ending_by(end), first_inside, last), last};
    }
    size_t size() const { return stretches_.size(); }
    const Stretch& operator[](size_t index) const { return stretches_[index]; }
    Nanoseconds weight_of(size_t first, size_t last) const {
        return first == last ? 0 : weights_after_[first] - weights_after_[last];
    }

private:
    std::vector<Stretch> stretches_;
    /// Both are of each stretch together with all after it.
    std::vector<Nanoseconds> earliest_starts_;
    std::vector<Nanoseconds> weights_after_;
};

using Timelines = HashMap<uint32_t, Timeline>;

inline const WaitDetail& detail_of(const Profile& profile, RowId id) {
    return profile.threads[id.thread].samples.waits[id.row];
}

}  // namespace sonde::profile
