#include "engines/perf/merger.hpp"

#include <algorithm>
#include <functional>

namespace sonde::engines {
void RingMerger::add(perf::Event& event, uint64_t largest_record, bool guarded) {
    sources_.push_back({&event, largest_record, guarded});
}

void RingMerger::refresh(Source& source) {
    perf::Ring& ring = source.event->ring();
    ring.refresh();
    if (ring.free_space() >= source.largest_record) return;
    source.was_ever_full = true;
    if (source.guarded && !source.gap) source.gap = ring.head();
}

uint64_t RingMerger::newest_time() {
    uint64_t newest = 0;
    for (Source& source : sources_) {
        refresh(source);
        const perf::Ring& ring = source.event->ring();
        uint64_t position = ring.tail();
        while (auto record = ring.at(position)) {
            position += record->header.size;
            newest = std::max(newest, perf::time_of(*record, source.event->layout()));
        }
    }
    return newest;
}

bool RingMerger::holds_changes(uint32_t pid) {
    for (Source& source : sources_) {
        if (!source.guarded) continue;
        refresh(source);
        const perf::Ring& ring = source.event->ring();
        for (uint64_t position = ring.tail(); auto record = ring.at(position);) {
            position += record->header.size;
            uint32_t type = record->header.type;
            bool is_change = type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM;
            if (type == PERF_RECORD_LOST ||
                (is_change && perf::origin_of(*record, source.event->layout()).pid == pid))
                return true;
        }
        if (source.gap) return true;
    }
    return false;
}

void RingMerger::enqueue(size_t ring, uint64_t horizon, Reader& reader) {
    Source& source = sources_[ring];
    auto record = source.event->ring().peek();
    bool at_gap = source.gap == source.event->ring().tail();
    bool is_loss = record && record->header.type == PERF_RECORD_LOST;
    if (at_gap) source.gap.reset();
    if (at_gap || (is_loss && source.guarded)) reader.on_gap(ring);
    if (!record) return;
    // A PERF_RECORD_LOST has the time at which the loss ended, but the loss began right after the
    // previous record, so deliver it first.
    uint64_t time = is_loss ? 0 : perf::time_of(*record, source.event->layout());
    if (time > horizon) return;
    heap_.push_back({time, ring});
    std::ranges::push_heap(heap_, std::greater{});
}

bool RingMerger::drain(Reader& reader) {
    uint64_t horizon = newest_time();
    for (Source& source : sources_) refresh(source);
    for (size_t ring = 0; ring < sources_.size(); ring++) enqueue(ring, horizon, reader);
    while (!heap_.empty()) {
        std::ranges::pop_heap(heap_, std::greater{});
        Next next = heap_.back();
        heap_.pop_back();
        Source& source = sources_[next.ring];
        perf::Ring& ring = source.event->ring();
        if (auto record = ring.peek()) {
            reader.on_record(next.ring, *record, next.time);
            ring.consume(*record);
        }
        // Poll before releasing the space, or a ring that filled meanwhile would pass unnoticed.
        refresh(source);
        ring.release();
        enqueue(next.ring, horizon, reader);
    }
    return std::ranges::any_of(
        sources_, [](const Source& source) { return source.event->ring().peek().has_value(); });
}

}  // namespace sonde::engines
