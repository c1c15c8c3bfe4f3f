#pragma once

#include "heap/bookkeeper.hpp"
#include "heap/sampler.hpp"
#include "heap/worker_outlet.hpp"
#include "in_process/walking/code_history.hpp"
#include "in_process/walking/held_reader.hpp"

namespace sonde::heap {

/// The worker's side of heap profiling. Only that thread may use it.
class HeapEngine {
public:
    /// `exchange` must have been prepared, and `redeclare` must be the first call.
    HeapEngine(Accounts& accounts, tracking::Tracker& tracker, tracking::Tracker::Process& process);

    /// Serves the host's threads, and takes what they have reported.
    void poll();
    /// Writes all changes up to now.
    void settle();
    /// For a new journal, or after a gap in the present one.
    void redeclare();

private:
    void add_sample(Bytes record);
    void look_for_runtime();
    void forget_ended_threads();

    tracking::Tracker& tracker_;
    tracking::Tracker::Process& process_;
    std::unique_ptr<in_process::CodeHistory> code_;
    /// Null where no runtime is known.
    std::unique_ptr<in_process::HeldReader> held_reader_;
    Bookkeeper bookkeeper_;
    size_t most_threads_ = 0;
    Buffer record_;
    std::vector<Address> frames_;
};

}  // namespace sonde::heap
