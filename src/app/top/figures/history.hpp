#pragma once

#include <deque>

#include "app/top/figures/stretch_sum.hpp"

namespace sonde::top {

enum class Range : uint8_t { kRecent, kWholeRun };

/// All periods so far, in bounded memory. The recent ones are kept as they are. The sum of all is
/// condensed, and then thinned, whenever it outgrows its limit, and then has a warning that says
/// so.
class History {
public:
    /// In the rows of `StretchSum::size`.
    static constexpr size_t kUsualLimit = 1'000'000;

    explicit History(Nanoseconds window, size_t limit = kUsualLimit)
        : window_(window), limit_(limit) {}

    void add(Stretch period);
    /// Forgets all periods.
    void clear();

    bool is_empty() const { return recent_.empty(); }
    /// There must be a period.
    Stretch sum_of(Range range) const;

private:
    void shrink();

    Nanoseconds window_;
    size_t limit_;
    std::deque<Stretch> recent_;
    StretchSum whole_;
};

}  // namespace sonde::top
