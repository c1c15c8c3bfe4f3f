#pragma once

#include <functional>
#include <map>

#include "tracking/address_space.hpp"
#include "tracking/copied_functions.hpp"
#include "tracking/mixed_frame.hpp"
#include "tracking/modules.hpp"
#include "tracking/stack_interner.hpp"
#include "tracking/waits/owner_trail.hpp"
#include "tracking/waits/throttle_watch.hpp"

namespace sonde::tracking {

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
    journal::WalkEnd end = journal::WalkEnd::kRoot;
    /// The mappings that `user` was checked against, where those are not the process's present
    /// ones.
    const AddressSpace* space = nullptr;
    /// If not empty, these are shown in place of `user`. Root first.
    std::span<const MixedFrame> mixed;
    /// Where the kernel is made of binaries, their mappings.
    const AddressSpace* kernel_space = nullptr;
    /// The thread was in the kernel, whose frames are not known.
    bool is_in_kernel = false;
    journal::GlobalLock global_lock = journal::GlobalLock::kNone;
};

/// A RawStack that owns its frames.
class KeptStack {
public:
    explicit KeptStack(const RawStack& stack)
        : kernel_(stack.kernel.begin(), stack.kernel.end()),
          user_(stack.user.begin(), stack.user.end()),
          mixed_(stack.mixed.begin(), stack.mixed.end()),
          end_(stack.end),
          global_lock_(stack.global_lock) {}
    RawStack view() const {
        return {.kernel = kernel_,
                .user = user_,
                .end = end_,
                .mixed = mixed_,
                .global_lock = global_lock_};
    }

private:
    std::vector<Address> kernel_;
    std::vector<Address> user_;
    std::vector<MixedFrame> mixed_;
    journal::WalkEnd end_;
    journal::GlobalLock global_lock_;
};

/// What a sample stands for.
struct Weight {
    Nanoseconds cpu = 0;
    Nanoseconds waited = 0;
    /// As `Tracker::add_counter` gave it, or 0.
    uint32_t counter = 0;
    int64_t count = 0;
    /// As in journal::SampleEvent. Beside CPU time, `waited` is always time spent ready to run.
    journal::WaitKind wait_kind = journal::WaitKind::kUnknown;
    Nanoseconds span = 0;
    /// The wait has not ended yet.
    bool goes_on = false;
};

/// Follows processes, threads and their mappings through time, and turns what an engine observes
/// into events. Calls must come in time order. It forgets what has exited, and starts a new segment
/// when its tables fill, so its memory does not grow with the length of a recording.
class Tracker {
public:
    struct Process {
        journal::ProcessEvent event;
        AddressSpace space;
        /// `space` is right for samples from this time on. kNever until a rescan.
        Nanoseconds trusted_from = 0;
        /// False from an exec until the new program is seen to have started.
        bool started = true;
        std::map<uint32_t, journal::ThreadEvent> threads;
        /// It has threads that were never reported, so it outlives those that were.
        bool attached = false;
        /// The part of `space` that is known never to change, and so is always right.
        AddressSpace lasting;
        /// From this time on, a second engine samples it.
        Nanoseconds handed_over_at = INT64_MAX;
        /// The second engine leaves its time in the kernel to the first.
        bool keeps_kernel_samples = false;
        /// For its samples that have none of their own.
        std::string labels;
        /// For samples before `trusted_from`: the part of `space` that a later scan has confirmed.
        std::optional<AddressSpace> unchanged;

        /// By tid, the system's names of the threads that show a runtime's name in their place.
        std::map<uint32_t, std::string> system_names;
        CopiedFunctions copied_functions;

        const std::string& system_name_of(const journal::ThreadEvent& thread) const {
            auto found = system_names.find(thread.tid);
            return found != system_names.end() ? found->second : thread.name;
        }
        /// The mappings that are known to have held at `time`.
        const AddressSpace& space_at(Nanoseconds time) const {
            if (time >= trusted_from) return space;
            return unchanged && !unchanged->empty() ? *unchanged : lasting;
        }
        /// The true cause of a cut, for a walk in `space_at(time)`.
        journal::WalkEnd cause_at(Nanoseconds time, journal::WalkEnd end) const {
            using enum journal::WalkEnd;
            bool may_lack_mapping = end == kUnmappedCode || end == kNoUnwindInfo;
            return time < trusted_from && may_lack_mapping ? kMappingsLost : end;
        }
    };
    /// All that is needed to declare a thread again after its process has ended.
    struct EndedThread {
        journal::ProcessEvent process;
        journal::ThreadEvent thread;
        std::string labels;
        /// The last one that has declared the process.
        uint64_t segment = 0;
    };
    static constexpr Nanoseconds kNever = INT64_MAX;
    static constexpr size_t kSegmentRows = 1 << 18;

    Tracker(journal::EventSink& sink, journal::RecordingEvent recording,
            size_t segment_rows = kSegmentRows);
    /// For a recording that is over. It never looks at a live process.
    Tracker(journal::EventSink& sink, journal::RecordingEvent recording, Archive& archive);

    /// Returns its id.
    uint32_t add_counter(std::string name);

    /// Starts a segment that `recording` describes.
    void restart(journal::RecordingEvent recording);
    /// Starts a segment for a new file, and forgets the binaries that nothing maps any more.
    void begin_period(Nanoseconds start, Nanoseconds wall_start);
    /// Has the samples of each process that begins from now on name its container.
    void label_containers() { labels_containers_ = true; }
    /// For every sample and marker that has no label of the same key. Packed as in labels.hpp.
    void set_common_labels(std::string labels);

    /// Follows a process that is running already. It has no mappings until `rescan`.
    Process& attach(Moment moment, std::string name);
    /// Follows a process that is running already, with the threads and mappings that it has now.
    /// It ends with its last thread.
    void adopt(uint32_t pid, std::span<const uint32_t> threads, Nanoseconds time);
    /// Replaces the process's mappings with `files`, which were scanned just now.
    void rescan(Process& process, std::span<const MappedFile> files);
    /// The same, for mappings that may have changed unreported. It trusts them from now on.
    void rescan_untrusted(Process& process, std::span<const MappedFile> files);
    /// Ends the threads that began before `time` and are not in `alive`, which is sorted.
    void keep_threads(Process& process, std::span<const uint32_t> alive, Nanoseconds time);

    // For a system that reports processes apart from their threads. The first thread is the main
    // one.
    Process& begin_process(uint32_t pid, Nanoseconds time, std::string name);
    void begin_thread(Moment moment, std::string name);
    void end_process(uint32_t pid, Nanoseconds time);

    /// For a system where its id is not the pid.
    void set_main_thread(Moment moment);
    /// Declares that `engine` samples a followed process in place of the recording's engine, or
    /// with kUnknown that it no longer does. `title` is for display.
    void set_engine(uint32_t pid, journal::EngineId engine, std::string title);

    /// A new process if the pids differ, else a new thread.
    void fork(Moment child, uint32_t parent_pid, uint32_t parent_tid);
    void exec(Moment moment, std::string name);
    void rename(Moment moment, std::string_view name);
    /// Shows this in place of the system's name, which new threads still inherit.
    void set_runtime_name(Moment moment, std::string_view name);
    void exit(Moment moment);
    void map(MappedFile file, Nanoseconds time, uint32_t tid = 0);

    /// From here on, changes of mappings go unreported, so no process's mappings are trusted.
    void begin_lost_mappings();
    /// Reports are complete again from `time`. Each process is rescanned when it is next sampled.
    void end_lost_mappings(Nanoseconds time);

    /// The process to unwind a sample in. Valid until the next call that reports a change.
    Process& process_for_sample(Moment moment);
    void sample(Process& process, Moment moment, const RawStack& stack, Weight weight, uint32_t cpu,
                std::string_view labels = {});
    /// Says whom the thread has waited for at `stack`. Each part stands for `scale` times its
    /// length.
    void blame(Moment moment, const RawStack& stack, journal::WaitKind kind,
               std::span<const Blame> parts, double scale = 1);
    /// Keeps `cpu`, which the thread has used and no sample stands for, in the totals.
    void add_unsampled(Moment moment, Nanoseconds cpu, journal::WalkEnd cause);
    /// Says that the thread has used `cpu` more than its samples and unsampled time stand for, or
    /// less if that is negative.
    void add_balance(Moment moment, Nanoseconds cpu, journal::WalkEnd cause,
                     journal::UsageKind kind = journal::UsageKind::kThreadBalance);
    /// For the last thread of a process, just before its `exit`. Nothing if it is not followed.
    std::optional<EndedThread> remember(Moment exit);
    /// Adds a balance for time that the thread has used since, and moves its end by as much.
    void add_late_balance(EndedThread& ended, Nanoseconds cpu, journal::WalkEnd cause);
    /// Fills in the marker's thread and labels.
    void mark(Moment moment, journal::MarkerEvent marker, std::string_view labels);

    /// The frame at `address` in `module`, which it declares if this segment has not.
    journal::FrameEvent frame_in(Module& module, uint64_t address);
    /// The same for a line of a script.
    journal::FrameEvent script_frame(const MixedFrame& frame);
    /// Fills in the allocation's thread, stack and labels. `thread_name` is for a thread that is
    /// not known. `name_frames` appends the frames from the root on, which `frame_in` has made.
    void allocate(Moment moment, std::string_view thread_name, journal::AllocationEvent allocation,
                  const std::function<void(std::vector<journal::FrameEvent>&)>& name_frames,
                  std::string_view labels);

    /// `listener` is told just before a thread of a process that was handed over ends.
    void before_thread_ends(std::function<void(uint32_t tid)> listener) {
        before_thread_ends_ = std::move(listener);
    }
    /// It grows whenever a thread begins or a mapping is added.
    uint64_t change_count() const { return next_thread_ + mapping_count_; }
    /// Null if it is not followed.
    Process* find(uint32_t pid);
    const journal::RecordingEvent& recording() const { return recording_; }

    /// For events that need no tracking.
    journal::EventSink& sink() { return sink_; }
    std::vector<uint32_t> live_pids() const;
    bool follows(uint32_t pid) const { return processes_.contains(pid); }
    bool saw_every_change() const { return mappings_lost_until_ == 0; }
    Modules& modules() { return modules_; }
    /// How many samples had a stack that is not whole.
    uint64_t cut_count() const { return cut_count_; }

private:
    Process& begin_process(Moment moment, std::string name, uint32_t forked_from = kNone);
    void complete_name(Process& process, const MappedFile& file);
    void end_process(Process& process, Nanoseconds time);
    std::string name_of(uint32_t pid, uint32_t tid) const;
    Process& process_of(Moment moment);
    journal::ThreadEvent& begin_thread(Process& process, Moment moment, std::string name);
    journal::ThreadEvent& thread_of(Process& process, Moment moment);
    void end_thread(journal::ThreadEvent& thread, Nanoseconds time);
    void add_mapping(Process& process, MappedFile file, uint32_t tid);
    void write_usage(Moment moment, journal::ThreadUsageEvent usage);
    void begin_segment();
    void begin_segment_if_full();
    Index intern_stack(Process& process, Nanoseconds time, const RawStack& stack);
    Index intern_labels(std::string_view own);

    journal::EventSink& sink_;
    journal::RecordingEvent recording_;
    size_t segment_rows_;
    uint64_t segment_ = 0;
    Modules modules_;
    StackInterner stacks_;
    std::vector<journal::CounterEvent> counters_;
    std::string common_labels_;
    bool labels_containers_ = false;
    Interned<std::string, std::string_view> labels_;
    size_t label_bytes_ = 0;
    uint64_t cut_count_ = 0;
    std::map<uint32_t, Process> processes_;
    uint32_t next_process_ = 0;
    uint32_t next_thread_ = 0;
    uint32_t next_script_ = 0;
    uint64_t mapping_count_ = 0;
    std::function<void(uint32_t)> before_thread_ends_;
    Nanoseconds mappings_lost_until_ = 0;
    ThrottleWatch throttles_;
    /// The last ones to end, whose markers may still come.
    std::deque<journal::ThreadEvent> ended_threads_;
    Nanoseconds next_search_for_copies_ = 0;
    std::vector<journal::FrameEvent> frames_;
};

}  // namespace sonde::tracking
