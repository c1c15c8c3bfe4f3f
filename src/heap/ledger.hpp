#pragma once

#include <functional>
#include <unordered_map>

#include "base/hash_map.hpp"
#include "base/poisson.hpp"
#include "journal/events.hpp"

namespace sonde::heap {

/// The accounts of one heap. The ledger weighs each sample, sums the samples of one site and one
/// short epoch into a group, and writes only how groups have changed. So its memory grows with the
/// live samples, and its output with the number of sites, not with the rate of allocation.
class Ledger {
public:
    struct Books {
        journal::EventSink& sink;
        uint32_t process;
        /// Completes the event from the site, and writes it.
        std::function<void(const journal::AllocationEvent&, std::string_view site)> declare;
    };

    Ledger(uint64_t interval, uint64_t seed, Nanoseconds start);

    /// Calls come in time order. `site` is any text that tells stacks, threads and labels apart.
    /// A block that `was_certain` to be sampled stands for itself alone.
    void allocate(uint64_t id, uint64_t size, Nanoseconds time, std::string_view site,
                  bool was_certain = false);
    /// `size` bytes of the block are freed. An unknown `id` is ignored.
    void release(uint64_t id, uint64_t size, Nanoseconds time);

    /// Epochs grow with the age of the heap.
    bool is_epoch_over(Nanoseconds time) const;
    /// Writes what has changed, and begins an epoch.
    void settle(const Books& books);
    /// Writes all that is live, for a journal that knows nothing of it.
    void redeclare(const Books& books, Nanoseconds time);
    /// From here on, the peak is that of a new period.
    void reset_peak();

    uint64_t interval() const { return interval_; }
    int64_t live_bytes() const { return live_bytes_; }
    /// The highest `live_bytes` over all periods.
    int64_t highest_bytes() const { return highest_bytes_; }
    uint64_t sample_count() const { return sample_count_; }
    size_t group_count() const { return groups_.size(); }

private:
    struct Group {
        std::string site;
        journal::AllocationEvent event;
        /// `event.live.peak_bytes` is valid if this equals `peaks_`. Otherwise the group has not
        /// changed since the last peak, so its size at the peak is its present size.
        uint64_t peaks = 0;
        Nanoseconds freed_at = 0;
        size_t blocks = 0;
        bool is_declared = false;
        bool has_changed = false;
    };
    struct Sample {
        Group* group;
        /// The bytes that have not been freed yet.
        uint64_t size;
        poisson::Estimate weight;
    };
    struct Point {
        Nanoseconds time = 0;
        int64_t bytes = 0;
    };

    void update_peak(Group& group) const;
    void change(Group& group, poisson::Estimate by, Nanoseconds time);
    void close_time_slice();

    uint64_t interval_;
    poisson::Random random_;
    uint64_t heap_id_;
    Nanoseconds start_;
    uint64_t sample_count_ = 0;
    uint64_t group_count_ = 0;
    HashMap<uint64_t, Sample> samples_;
    /// A node-based map, so pointers to groups stay valid.
    std::unordered_map<uint64_t, Group> groups_;
    /// The groups of the present epoch, by site.
    HashMap<std::string_view, Group*> open_;
    std::vector<Group*> changed_;
    Nanoseconds epoch_end_ = 0;

    int64_t live_bytes_ = 0;
    int64_t peak_bytes_ = 0;
    int64_t highest_bytes_ = 0;
    uint64_t peaks_ = 0;
    uint64_t settled_peaks_ = 0;
    /// The heap's size over time: the highest and the last point of each short time slice.
    std::vector<Point> curve_;
    std::optional<Point> high_;
    Point last_;
    Nanoseconds time_slice_end_ = 0;
};

}  // namespace sonde::heap
