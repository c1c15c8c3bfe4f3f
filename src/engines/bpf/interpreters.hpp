#pragma once

#include "engines/bpf/copied_memory.hpp"
#include "engines/bpf/copied_stack.hpp"
#include "engines/bpf/programs.hpp"
#include "sampling/process_runtimes.hpp"

namespace sonde::engines::bpf {

/// Gives the programs the capture plan of each process that has a runtime, and makes frames of what
/// those plans copy.
class Interpreters {
public:
    /// All must outlive it.
    Interpreters(Programs& programs, sampling::ProcessRuntimes& runtimes, os::MemoryReader& memory,
                 tracking::Tracker& tracker)
        : programs_(programs), runtimes_(runtimes), memory_(memory), tracker_(tracker) {}

    /// Attaches to the runtimes that have started, in the processes that `is_alive`. Returns when
    /// it wants the next call at the latest.
    Nanoseconds update(const std::function<bool(const tracking::Tracker::Process&)>& is_alive);
    /// The thread has exited, or called exec.
    void forget(tracking::Moment moment, bool is_exec);

    void add_pieces(Bytes record, const SampleHead& head) { pieces_[head.cpu].add(record); }
    /// The runtime whose plan has run for the sample, or null.
    sampling::AttachedRuntime* runtime_of(const Sample& sample);
    /// Adds that runtime's frames to `stack`, which `copied` has just walked. They are valid until
    /// the next call. Returns the moment with the tid under which the runtime shows that thread.
    tracking::Moment add_frames(const Sample& sample, const CopiedStack& copied,
                                tracking::Moment moment, tracking::RawStack& stack);

private:
    void give_plan(uint32_t pid, const runtimes::Runtime& runtime);

    Programs& programs_;
    sampling::ProcessRuntimes& runtimes_;
    os::MemoryReader& memory_;
    tracking::Tracker& tracker_;
    /// By pid.
    HashMap<uint32_t, uint64_t> plan_ids_;
    uint64_t last_plan_id_ = 0;
    /// By CPU.
    HashMap<uint32_t, CopiedMemory> pieces_;
    runtimes::MixedStack mixed_;
    uint64_t change_count_ = 0;
    Nanoseconds next_try_ = 0;
};

}  // namespace sonde::engines::bpf
