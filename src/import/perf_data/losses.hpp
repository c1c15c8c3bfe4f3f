#pragma once

#include <deque>

#include "tracking/tracker.hpp"

namespace sonde::perf_data {

/// Keeps lost samples in the totals. The kernel says only how many records it lost, and neither
/// their kinds nor their threads. So they are taken to have been like the records before them.
class Losses {
public:
    explicit Losses(tracking::Tracker& tracker) : tracker_(tracker) {}

    /// Notes a record that was not lost, which weighs nothing unless `weigh_last` says so.
    void note_record();
    void weigh_last(tracking::Moment moment, tracking::Weight weight);
    /// Writes what `count` lost records stood for, as soon as there is a sample to judge by.
    void add(uint64_t count, Nanoseconds time);

private:
    struct Recent {
        tracking::Moment moment;
        tracking::Weight weight;

        bool is_sample() const { return weight.cpu != 0 || weight.count != 0; }
    };
    bool is_alive(const Recent& record);

    tracking::Tracker& tracker_;
    /// It begins at a sample, so that the mappings of a program's start do not count.
    std::deque<Recent> recent_;
    double unwritten_ = 0;
};

}  // namespace sonde::perf_data
