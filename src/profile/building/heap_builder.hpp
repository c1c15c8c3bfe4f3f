#pragma once

#include "profile/heap.hpp"

namespace sonde::profile {

/// A group of blocks, as it becomes a row.
struct HeapRow {
    Index thread = 0;
    Nanoseconds time = 0;
    Index stack = kNone;
    Index labels = 0;
    HeapValues values{};
    Nanoseconds freed_at = 0;
    /// Nothing if the file does not say.
    std::optional<std::vector<Blocks>> frees;
};

/// Puts the heap's metrics in front of the profile's own, and the rows among its samples.
void add_heap_rows(Profile& profile, std::vector<HeapRow> rows);

/// Follows the events of heaps, which may be hostile. Their processes and threads are the profile's
/// rows here, as are their stacks and labels, and their times count from its start.
class HeapBuilder {
public:
    void add(const journal::HeapEvent& event);
    void add(const journal::AllocationEvent& event, Index process);
    void add(const journal::FreeEvent& event);
    void add(const journal::PeakEvent& event);
    std::vector<HeapRow> finish();

private:
    struct Heap {
        /// How many PeakEvents it has had.
        uint64_t peaks = 0;
        /// The peaks before each HeapEvent.
        std::vector<uint64_t> peaks_at_statement;
        HashMap<uint64_t, Index> groups;
    };
    /// The counts of a row's heap at its last event. What those of others have done to it since is
    /// worked out when it is next needed, which keeps the time linear.
    struct Stamp {
        Index heap = 0;
        uint64_t peaks = 0;
        uint64_t statements = 0;
    };

    void set(Index row, journal::Holding live);

    Interned<uint64_t> heap_ids_;
    std::vector<Heap> heaps_;
    HashMap<Index, Index> heap_of_process_;
    std::vector<HeapRow> rows_;
    std::vector<Stamp> stamps_;
};

}  // namespace sonde::profile
