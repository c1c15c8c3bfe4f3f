#pragma once

#include <deque>

#include "heap/ledger.hpp"
#include "heap/registry.hpp"
#include "tracking/tracker.hpp"

namespace sonde::heap {

/// The state of a heap profile that must last as long as its blocks live. It holds no open file, so
/// it can pass from one worker thread to the next.
struct Accounts {
    Accounts(uint64_t interval, Nanoseconds start);

    Ledger ledger;
    /// The code in the ledger's sites, which may have been unloaded since.
    std::deque<tracking::Module> modules;
    StringTable module_keys;
    /// The same for the functions of interpreted languages.
    std::vector<std::shared_ptr<tracking::Script>> scripts;
    StringTable script_keys;
};

/// Enters one process's samples in its accounts, and writes them through a tracker.
class Bookkeeper {
public:
    struct Allocation {
        uint64_t id = 0;
        uint64_t size = 0;
        Nanoseconds time = 0;
        uint32_t tid = 0;
        Kind kind = Kind::kMalloc;
        in_process::ThreadName name{};
    };

    /// `redeclare` must be the first call.
    Bookkeeper(Accounts& accounts, tracking::Tracker& tracker,
               const journal::ProcessEvent& process);
    Bookkeeper(const Bookkeeper&) = delete;
    Bookkeeper& operator=(const Bookkeeper&) = delete;

    /// Call both `add` functions in the registry's order of events. `stack.space` is needed if
    /// there are frames.
    void add(const Allocation& allocation, const tracking::RawStack& stack,
             std::string_view labels);
    void add(const Change& change);

    /// Writes all changes so far.
    void settle() { accounts_.ledger.settle(books_); }
    /// For a new journal, or after a gap in the present one.
    void redeclare(Nanoseconds time) { accounts_.ledger.redeclare(books_, time); }

private:
    uint64_t pack(const tracking::Mapping* mapping, Address address);
    uint64_t pack(const tracking::MixedFrame& frame);
    journal::FrameEvent unpack(uint64_t frame);
    void declare(const journal::AllocationEvent& event, std::string_view site);

    Accounts& accounts_;
    tracking::Tracker& tracker_;
    uint32_t pid_;
    Ledger::Books books_;
    /// From the tracker's ids to rows of the accounts' modules.
    HashMap<uint32_t, Index> module_rows_;
    Buffer site_;
};

/// A warning to append to the process's name. Empty unless the process has far more private memory
/// than its samples have ever shown.
std::string unseen_memory_warning(const Ledger& ledger, uint64_t private_memory,
                                  bool counts_mappings);

}  // namespace sonde::heap
