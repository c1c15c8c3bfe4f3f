#pragma once

#include <algorithm>

namespace sonde::engines {

/// Tells when perf's copies of one process's stacks fall short so often that another engine should
/// read them: after a few such samples, if they are more than one in a hundred.
class CutWatch {
public:
    void add(bool falls_short) {
        score_ = std::clamp(score_ + (falls_short ? kCut : -1), 0, kEnough);
    }
    bool has_seen_enough() const { return score_ >= kEnough; }
    bool is_clear() const { return score_ == 0; }

private:
    static constexpr int kCut = 100;
    static constexpr int kEnough = 5 * kCut / 2;

    int score_ = 0;
};

}  // namespace sonde::engines
