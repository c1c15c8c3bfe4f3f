#pragma once

#include <vector>

#include "sonde/perf/event.hpp"

namespace sonde::engines {

/// Reads several rings in place as one stream in time order.
///
/// A round first notes the newest time in any ring, and then polls all the rings again. Any record
/// that a record up to that time depends on, such as the mmap record for a sample's address, is
/// visible by the second poll. Later records wait for the next round. No clock or delay is
/// involved.
class RingMerger {
public:
    class Reader {
    public:
        virtual ~Reader() = default;
        /// `record` is valid during the call.
        virtual void on_record(size_t ring, const perf::Record& record, uint64_t time) = 0;
        /// The kernel may have dropped records after the last one delivered from this guarded ring.
        virtual void on_gap(size_t ring) = 0;
    };

    /// `event` must stay in place. A ring is full when `largest_record` would not fit in it.
    /// The kernel reports a loss only with the next record that fits, which can be much later, so
    /// for a `guarded` ring being full already counts as a gap.
    void add(perf::Event& event, uint64_t largest_record, bool guarded);
    bool was_ever_full(size_t ring) const { return sources_[ring].was_ever_full; }
    /// Whether a guarded ring has an undelivered record of a mapping or an exec by `pid`, or may
    /// have lost one.
    bool holds_changes(uint32_t pid);

    /// Delivers at least all the records that were complete when it was called. Returns whether
    /// some later ones are left.
    bool drain(Reader& reader);

private:
    struct Source {
        perf::Event* event = nullptr;
        uint64_t largest_record = 0;
        bool guarded = false;
        bool was_ever_full = false;
        /// The position after which records may be missing.
        std::optional<uint64_t> gap;
    };
    struct Next {
        uint64_t time = 0;
        size_t ring = 0;
        auto operator<=>(const Next&) const = default;
    };

    static void refresh(Source& source);
    uint64_t newest_time();
    void enqueue(size_t ring, uint64_t horizon, Reader& reader);

    std::vector<Source> sources_;
    std::vector<Next> heap_;
};

}  // namespace sonde::engines
