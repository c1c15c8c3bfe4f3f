#pragma once

#include "in_process/state/labels.hpp"
#include "in_process/state/leases.hpp"
#include "in_process/state/process.hpp"
#include "in_process/state/ring.hpp"
#include "in_process/state/threads.hpp"
#include "in_process/walking/code_map.hpp"
#include "in_process/walking/memory.hpp"
#include "unwind/generated_rules.hpp"
#include "unwind/rule_cache.hpp"

/// Threads that walk their own stacks, in a signal handler or in malloc.
namespace sonde::in_process {

constexpr size_t kMaxFrames = 16384;

/// The scratch memory for one stack walk. It starts zeroed, and only the pages that are used become
/// resident.
struct Workspace {
    alignas(64) std::array<uint8_t, 96 * kKiB> stack;
    bool is_ready;
    /// While not 0, the thread that has these registers holds still for the worker.
    std::atomic<uint32_t> hold;
    unwind::Registers held_registers;
    Window window;
    ThreadLabels::Packed labels;
    unwind::RuleCache cache;
    unwind::GeneratedRules generated_rules;
    std::array<Address, kMaxFrames> frames;
};

/// A stack whose frames are in a workspace.
struct Walked {
    /// The version of the code that the frames were checked against; 0 if there was none.
    uint64_t version = 0;
    uint32_t frame_count = 0;
    journal::WalkEnd end = journal::WalkEnd::kPending;
    /// If not 0, the thread has begun a hold with this number, in the workspace at `place`.
    uint32_t hold = 0;
    uint32_t place = 0;
};

/// The calling thread's labels, packed.
inline std::string_view own_labels(Workspace& space) noexcept {
    const ThreadSlot* slot = mine(current_slot);
    if (slot == nullptr) return {};
    return slot->labels.read(ThreadLabels::kPresent, space.labels).value_or("");
}

/// How long threads wait for the worker to read a new library.
struct WaitLimits {
    /// The longest wait for one sample.
    Nanoseconds longest;
    /// All waits together take at most 1/`share` of the time, after an initial `allowance`.
    int64_t share;
    Nanoseconds allowance;
};

/// The state that sampled threads share with the worker. Its functions are signal-safe.
struct Exchange {
    const WaitLimits wait_limits;
    /// Null while nothing is sampled. A thread uses it only while it holds a lease.
    std::atomic<const CodeMap*> map = nullptr;
    LeasePool leases;
    RecordRing samples{kMiB};
    /// A thread has met code that the map does not show.
    std::atomic<bool> is_stale = false;
    /// Scans in a row that found nothing new, as when callers' addresses are junk.
    std::atomic<uint32_t> futile_scans = 0;
    /// Asks the worker to update the map.
    Requests requests;
    std::atomic<Nanoseconds> waits_paid_until = 0;
    /// The process has a runtime, so threads hold still while the worker reads its frames.
    std::atomic<bool> wants_holds = false;
    std::atomic<uint32_t> last_hold = 0;
    std::atomic<Nanoseconds> holds_paid_until = 0;
    /// One for each lease.
    Workspace* workspaces = nullptr;
    size_t workspace_count = 0;

    /// Maps the memory that threads work in. False if there is none.
    bool prepare() noexcept;
    void reset_after_fork() noexcept;
    /// False if the worker has not answered by `deadline`, or the wait would exceed `wait_limits`.
    bool wait_for_worker(Nanoseconds deadline) noexcept {
        return wait_within(wait_limits.share, waits_paid_until, deadline);
    }
    /// Call these before and after pushing the sample that has `walked`. The second waits until the
    /// worker has read the thread's frames, or that has taken too long.
    void begin_hold(Workspace& space, const unwind::Registers& registers, Walked& walked) noexcept;
    void end_hold(Workspace& space) noexcept;
    bool wait_within(int64_t share, std::atomic<Nanoseconds>& paid_until,
                     Nanoseconds deadline) noexcept;
};

}  // namespace sonde::in_process
