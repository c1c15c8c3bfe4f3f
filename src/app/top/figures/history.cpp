#include "app/top/figures/history.hpp"

#include "app/top/figures/thinning.hpp"

namespace sonde::top {

void History::add(Stretch period) {
    whole_.add(period);
    if (whole_.size() > limit_) shrink();
    recent_.push_back(std::move(period));
    Nanoseconds covered = 0;
    for (const Stretch& kept : recent_) covered += kept.profile.recording.duration;
    // Periods are never quite as long as they were planned.
    constexpr Nanoseconds kSlack = 250 * kMillisecond;
    while (recent_.size() > 1) {
        covered -= recent_.front().profile.recording.duration;
        if (covered < window_ - kSlack) break;
        recent_.pop_front();
    }
}

void History::clear() {
    recent_.clear();
    whole_ = {};
}

Stretch History::sum_of(Range range) const {
    if (range == Range::kWholeRun) return copy_of(whole_.sum());
    StretchSum sum;
    for (const Stretch& period : recent_) sum.add(period);
    return std::move(sum).release();
}

void History::shrink() {
    auto rebuild = [&](void (*reduce)(profile::Profile&), std::string_view warning) {
        Stretch all = std::exchange(whole_, {}).release();
        reduce(all.profile);
        all.profile.recording.warn(warning);
        whole_.add(all);
    };
    rebuild(condense, "the run is so long that equal samples were merged, so it has no time line");
    for (size_t before = SIZE_MAX; whole_.size() > limit_ / 2 && whole_.size() < before;) {
        before = whole_.size();
        rebuild(thin,
                "the run has so many different stacks that only a selection of the rare ones was "
                "kept, as at a lower rate");
    }
}

}  // namespace sonde::top
