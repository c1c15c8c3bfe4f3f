#pragma once

#include "app/top/figures/stretch.hpp"

namespace sonde::top {

/// Joins stretches that follow one another. Unlike `profile::merge`, it stores each thread, frame
/// and stack once, and leaves out those without a sample.
class StretchSum {
public:
    /// Takes time in proportion to `next`, not to the sum.
    void add(const Stretch& next);

    const Stretch& sum() const { return sum_; }
    Stretch release() && { return std::move(sum_); }
    /// Roughly its memory, in rows of a table.
    size_t size() const;

private:
    /// Gives the rows of one stretch their places in the sum.
    class Importer;
    using FrameKey =
        std::tuple<Index, Index, uint64_t, Index, uint32_t, uint16_t, uint8_t, uint8_t>;

    void add_recording(const profile::Recording& next);
    /// For each of the metrics, its column in the sum.
    std::vector<Index> add_metrics(const std::vector<profile::Metric>& metrics);

    Stretch sum_;
    HashMap<uint64_t, Index> processes_;
    HashMap<uint64_t, Index> threads_;
    HashMap<std::tuple<uint8_t, std::string, Buffer>, Index> libraries_;
    HashMap<std::tuple<Index, Index, uint64_t>, Index> symbols_;
    HashMap<FrameKey, Index> frames_;
    HashMap<profile::Stack, Index> stacks_;
    size_t rows_ = 0;
    size_t text_size_ = 0;
};

}  // namespace sonde::top
