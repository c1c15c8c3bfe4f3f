#pragma once

#include <deque>
#include <map>

#include "engines/stub/program.hpp"
#include "engines/stub/segments.hpp"

namespace sonde::engines::stub {

/// Records the processes that have the stub, from what they write to shared memory. It tells the
/// tracker of their forks, execs, exits, names, mappings, samples and heaps. It leaves out the CPU
/// samples and unsampled time of a process from its `handed_over_at` on. One thread drives it.
class StubEngine {
public:
    StubEngine(Segments segments, tracking::Tracker& tracker);
    StubEngine(const StubEngine&) = delete;
    StubEngine& operator=(const StubEngine&) = delete;

    /// Has the stacks of allocations show the frames of these runtimes. Call it before any stub
    /// starts. `memory` must outlive the engine.
    void show_runtimes(runtimes::RuntimeKinds kinds, os::MemoryReader& memory);
    /// As in Program::Context.
    void on_final_clock(std::function<void(tracking::Moment, Nanoseconds)> listener) {
        context_.on_final_clock = std::move(listener);
    }

    /// Waits until a stub needs attention, `wake` is readable or `timeout` has passed, and drains.
    /// It notices `wake` up to 20 ms late.
    void poll(int wake, Nanoseconds timeout);
    /// Waits for `timeout` at most. Returns as soon as a thread parks.
    void wait(Nanoseconds timeout);
    /// Passes all pending records to the tracker. Never blocks.
    void drain();
    /// Whether every process that has announced itself has ended, and no other is on its way.
    bool targets_gone();
    bool has_seen_any() const { return has_seen_any_; }
    Nanoseconds measure_cpu_time() const;
    /// Each process adopts the new interval at its next sample.
    void set_interval(Nanoseconds interval) { segments_.set_interval(interval); }
    /// Writes all pending records and heap changes. Call it before the end of a period.
    void settle();
    /// Call it after the tracker has begun the new period.
    void begin_period(Nanoseconds start);
    /// Passes on the last records. The stubs that live on stop by themselves.
    void stop();
    /// Only pids that are certain still to belong to the command.
    std::vector<uint32_t> live_pids() const;

    /// True from the process's StartRecord to its exec or exit, as of the last `drain`.
    bool has_stub(uint32_t pid) const;
    /// Whether the process is in an exec that passes the stub on, and so will announce itself
    /// again.
    bool awaits_stub(uint32_t pid) const;
    /// While parking is on, the process's threads wait in the handler at each timer signal, and
    /// copy no stack. A forked child inherits the setting, and an exec clears it. Processes in
    /// inner pid namespaces never park.
    void set_parking(uint32_t pid, bool is_on) { segments_.set_parking(pid, is_on); }
    /// Never blocks. The earlier records of the thread's process reach the tracker before this
    /// returns.
    std::optional<Parked> next_parked();
    /// As `Parked::release`, and counts the thread's time as sampled.
    bool release(const Parked& parked);

private:
    /// A parent as it was when it forked.
    struct Parent {
        uint64_t program = 0;
        tracking::Moment moment;
        std::string name;
        tracking::AddressSpace space;
        LoadedCode code;
        Nanoseconds handed_over_at = 0;
    };

    void drain(bool polls_all, bool is_last);
    void take(Segment& segment, RecordHeader header, Bytes body);
    void on_start(Segment& segment, const RecordHeader& header, const StartRecord& start);
    void on_will_fork(const RecordHeader& header, const WillForkRecord& record);
    void on_wants_segment(const RecordHeader& header, const WantsSegmentRecord& request);
    void begin_forked(tracking::Moment moment, const Parent& parent);
    std::optional<uint32_t> find_nested(uint32_t inner_pid) const;
    Program* find(uint64_t id) const;
    Program* find_by_pid(uint32_t pid) const;
    void end(uint64_t id, Nanoseconds time);
    void tidy(Nanoseconds now);

    Segments segments_;
    tracking::Tracker& tracker_;
    Program::Context context_;
    HashMap<uint64_t, std::unique_ptr<Program>> programs_;
    HashMap<uint32_t, uint64_t> ids_;
    /// By the ids of their forks.
    std::map<uint64_t, Parent> parents_;
    /// The announcement times of the spawned processes that have not started yet.
    std::deque<Nanoseconds> spawns_;
    Nanoseconds start_;
    Nanoseconds now_ = 0;
    Nanoseconds ended_cpu_time_ = 0;
    Nanoseconds next_poll_ = 0;
    Nanoseconds next_watch_ = 0;
    Nanoseconds last_exit_ = 0;
    uint32_t made_up_pid_ = Shared::kMaxPid;
    bool has_seen_any_ = false;
    bool was_idle_ = false;
};

}  // namespace sonde::engines::stub
