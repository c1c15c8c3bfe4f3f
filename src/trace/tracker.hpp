#pragma once

#include <map>

#include "trace/address_space.hpp"
#include "trace/modules.hpp"
#include "trace/stack_interner.hpp"

namespace sonde::trace {

/// Which thread did something, and when.
struct Moment {
    uint32_t pid = 0;
    uint32_t tid = 0;
    Nanoseconds time = 0;
};

/// Run-time addresses, leaf first, as the walker gives them.
struct RawStack {
    std::span<const Address> kernel;
    std::span<const Address> user;
    unwind::End end = unwind::End::kRoot;
};

/// Follows processes, threads and their mappings through time, and turns what an engine observes
/// into events. Calls must come in time order. It forgets what has exited, and starts a new segment
/// when its tables fill, so its memory does not grow with the length of a recording.
class Tracker {
public:
    struct Process {
        ProcessEvent event;
        AddressSpace space;
        /// `space` is right for samples from this time on. kNever until a rescan.
        Nanoseconds trusted_from = 0;
        /// False from an exec until the new program is seen to have started.
        bool started = true;
        std::map<uint32_t, ThreadEvent> threads;
    };
    static constexpr Nanoseconds kNever = INT64_MAX;
    static constexpr size_t kSegmentRows = 1 << 18;

    Tracker(EventSink& sink, RecordingEvent recording, size_t segment_rows = kSegmentRows);

    /// A new process if the pids differ, else a new thread.
    void fork(Moment child, uint32_t parent_pid, uint32_t parent_tid);
    void exec(Moment moment, std::string name);
    void rename(Moment moment, std::string name);
    void exit(Moment moment);
    void map(MappedFile file, Nanoseconds time);

    /// From here on, changes of mappings go unreported, so no process's mappings are trusted.
    void begin_blind_spell();
    /// Reports are complete again from `time`. Each process is rescanned when it is next sampled.
    void end_blind_spell(Nanoseconds time);

    /// The process to unwind a sample in. Valid until the next call that reports a change.
    Process& process_for_sample(Moment moment);
    void sample(Process& process, Moment moment, const RawStack& stack, Nanoseconds weight,
                uint32_t cpu);

    /// For events that need no tracking.
    EventSink& sink() { return sink_; }
    std::vector<uint32_t> live_pids() const;
    bool saw_every_change() const { return blind_until_ == 0; }
    const Modules& modules() const { return modules_; }

private:
    Process& begin_process(Moment moment, std::string name);
    void end_process(Process& process, Nanoseconds time);
    Process& process_of(Moment moment);
    ThreadEvent& begin_thread(Process& process, Moment moment, std::string name);
    ThreadEvent& thread_of(Process& process, Moment moment);
    void end_thread(ThreadEvent& thread, Nanoseconds time);
    void add_mapping(Process& process, const MappedFile& file);
    void begin_segment();
    FrameEvent frame_in(Module& module, uint64_t address);

    EventSink& sink_;
    RecordingEvent recording_;
    size_t segment_rows_;
    uint64_t segment_ = 0;
    Modules modules_;
    StackInterner stacks_;
    std::map<uint32_t, Process> processes_;
    uint32_t next_process_ = 0;
    uint32_t next_thread_ = 0;
    Nanoseconds blind_until_ = 0;
    std::vector<FrameEvent> frames_;
};

}  // namespace sonde::trace
