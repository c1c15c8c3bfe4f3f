#pragma once

#include "engines/heap/bookkeeper.hpp"
#include "engines/heap/sampler.hpp"
#include "engines/heap/worker_outlet.hpp"
#include "engines/local/code_history.hpp"

namespace sonde::engines::heap {

/// The worker's side of heap profiling. Only that thread may use it.
class HeapEngine {
public:
    /// `exchange` must have been prepared, and `restate` must be the first call.
    HeapEngine(Accounts& accounts, trace::Tracker& tracker, trace::Tracker::Process& process);

    /// Serves the host's threads, and takes what they have reported.
    void poll();
    /// Writes all changes up to now.
    void settle();
    /// For a new journal, or after a gap in the present one.
    void restate();

private:
    void add_sample(Bytes record);
    void forget_ended_threads();

    trace::Tracker& tracker_;
    trace::Tracker::Process& process_;
    std::unique_ptr<local::CodeHistory> code_;
    Bookkeeper bookkeeper_;
    size_t most_threads_ = 0;
    Buffer record_;
    std::vector<Address> frames_;
};

}  // namespace sonde::engines::heap
