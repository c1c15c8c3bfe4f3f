#pragma once

#include <deque>

#include "engines/heap/ledger.hpp"
#include "engines/heap/sampler.hpp"
#include "engines/local/code_history.hpp"
#include "trace/tracker.hpp"

namespace sonde::engines::heap {

/// What must be known of a heap for as long as its blocks live. It holds no file, so it can pass
/// from one worker to the next.
struct Accounts {
    explicit Accounts(uint64_t interval);

    Ledger ledger;
    /// The code in the ledger's sites, which may have been unloaded since.
    std::deque<trace::Module> modules;
    StringTable module_keys;
};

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
    uint64_t pack(const trace::Mapping* mapping, Address address);
    void declare(const trace::AllocationEvent& event, std::string_view site);
    void forget_ended_threads();

    Accounts& accounts_;
    trace::Tracker& tracker_;
    trace::Tracker::Process& process_;
    std::unique_ptr<local::CodeHistory> code_;
    Ledger::Books books_;
    /// From the tracker's ids to rows of the accounts' modules.
    HashMap<uint32_t, Index> module_rows_;
    size_t most_threads_ = 0;
    Buffer record_;
    Buffer site_;
};

}  // namespace sonde::engines::heap
