#pragma once

#include "engines/stub/code.hpp"
#include "engines/stub/cpu_account.hpp"
#include "engines/stub/stack_reader.hpp"
#include "heap/bookkeeper.hpp"
#include "os/process/tasks.hpp"
#include "sampling/held_threads.hpp"
#include "tracking/moved_code.hpp"

namespace sonde::engines::stub {

/// One run of one program that has the stub, from its start or fork to its exec or exit.
class Program {
public:
    /// What all programs of a recording share.
    struct Context {
        tracking::Tracker& tracker;
        Settings settings;
        StackUnwinder unwinder;
        /// Both are set where allocations show the frames of runtimes.
        os::MemoryReader* memory = nullptr;
        std::optional<sampling::HeldThreads> held_threads;
        /// Gets the CPU clock of each exiting thread that only another engine has sampled.
        std::function<void(tracking::Moment, Nanoseconds)> on_final_clock;
    };
    struct Origin {
        /// The pid in the recorder's namespace. It is made up if a nested process could not be
        /// found.
        uint32_t pid = 0;
        bool is_visible = true;
        StartRecord start;
        Nanoseconds time = 0;
        /// The CPU time of the process's earlier programs that is accounted for.
        Nanoseconds carried_cpu = 0;
        LoadedCode code;
    };
    /// The tracker must already know the process.
    Program(Context& context, Shared& shared, Origin origin);
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;

    /// `shared` is the segment that the record is from, which changes with the process's user.
    void take(Shared& shared, const RecordHeader& header, Bytes body);

    /// `poll` reads the process's CPU clocks and status. Pass all records up to now to `take`
    /// before `settle`, which accounts for the threads that have no timer, or for all threads if
    /// `is_last`.
    void poll(bool is_last);
    void settle(bool is_last);
    /// Whether the process had exited, or called exec, at the last poll.
    bool has_ended() const { return has_ended_; }
    /// Whether the program needs the frequent polls, and not only the periodic poll of all
    /// programs.
    bool needs_frequent_polls() const { return leaving_.has_value() || cpu_.has_cause(); }
    /// Writes the program's last events, but leaves its process in the tracker.
    void end(Nanoseconds time);
    /// When the program announced its exit or exec, if it has.
    std::optional<Nanoseconds> left_at() const {
        return leaving_ ? std::optional(left_at_) : std::nullopt;
    }
    bool is_leaving_by(LeaveRecord::Way way) const { return leaving_ == way; }

    /// For a sample that another engine has taken of a parked thread.
    void count_parked(uint32_t tid, Nanoseconds weight);

    void settle_heap();
    void begin_period(Nanoseconds start);

    uint32_t pid() const { return pid_; }
    bool is_nested() const { return (start_.flags & StartRecord::kNested) != 0; }
    /// Null once another engine has replaced the tracker's process.
    tracking::Tracker::Process* process() const;
    bool is_known_alive() const { return is_ours_ && !has_ended_ && !leaving_; }
    bool reports_to(const Shared& shared) const { return &shared == shared_; }
    const LoadedCode& code() const { return code_; }
    Nanoseconds cpu_time() const { return std::max(cpu_.settled(), process_clock_) - carried_cpu_; }
    Nanoseconds accounted_cpu() const { return cpu_.total(); }

private:
    struct Thread {
        /// One for CPU samples and one for heap samples, since a CPU sample can interrupt a heap
        /// sample.
        std::array<StackParts, 2> parts;
        Name name{};
        bool has_started = false;
    };

    void on(const SampleRecord& sample, Bytes labels);
    void on(const AllocationRecord& allocation, Bytes labels);
    void on(const HeapChangesRecord& record, Bytes changes);
    void on(const UnsampledRecord& unsampled, Bytes rest);
    void on(const StackPartRecord& part, Bytes bytes);
    void on(const MarkerRecord& marker, Bytes texts);
    void on(const ThreadStartRecord& start, Bytes rest);
    void on(const ThreadEndRecord& end, Bytes rest);
    void on(const LeaveRecord& leave, Bytes rest);
    void on(const ExecFailedRecord& failure, Bytes rest);
    void on(const CodeRecord& code, Bytes rest) { code_.add(code, rest); }
    void on(const CodeEndRecord& end, Bytes rest);
    template <class... Records>
    void dispatch(RecordKind kind, Bytes body);

    uint32_t outer_tid(uint32_t tid) const { return tid == start_.pid ? pid_ : tid; }
    void rename(const Name& name);
    tracking::RawStack unwind(const StackHead& head, bool is_for_heap);
    void add_runtime_frames(const AllocationRecord& allocation, tracking::RawStack& stack);
    bool scan();
    /// Whether the process has reported no exec or change of libraries after the present record.
    /// Otherwise a scan could show other code at the same addresses.
    bool has_same_code();
    bool is_ours();
    /// Ends the threads that have exited and will send no ThreadEndRecord: those that libc started
    /// by itself, and those that sent another record after their ThreadEndRecord.
    void forget_ended_threads(Nanoseconds now);
    void warn_of_heap(uint64_t private_memory);

    Context& context_;
    tracking::Tracker& tracker_;
    Shared* shared_;
    uint32_t pid_;
    uint32_t process_id_;
    bool is_visible_;
    StartRecord start_;
    LoadedCode code_;
    tracking::MovedCodeFinder moved_code_{
        tracker_, [this](uint32_t /*pid*/) { return leaving_ || !is_ours() || !has_same_code(); }};
    CpuAccount cpu_;
    Nanoseconds carried_cpu_;
    /// The threads that have a timer or have reported.
    HashMap<uint32_t, Thread> threads_;
    size_t most_threads_ = 0;
    std::optional<heap::Accounts> accounts_;
    std::optional<heap::Bookkeeper> bookkeeper_;
    bool has_warned_ = false;

    /// The moment and sequence number of the record that `take` is handling.
    tracking::Moment moment_;
    uint64_t sequence_ = 0;
    /// As the process itself sees it.
    uint32_t own_tid_ = 0;
    std::optional<LeaveRecord::Way> leaving_;
    Nanoseconds left_at_ = 0;

    /// All records below this number had been begun at the last poll.
    uint64_t polled_sequence_ = 0;
    /// From the first poll.
    std::optional<os::TaskStatus> status_;
    bool is_ours_ = false;
    bool has_ended_ = false;
    bool seems_replaced_ = false;
    Nanoseconds process_clock_ = 0;
    std::vector<std::pair<uint32_t, Nanoseconds>> thread_clocks_;
    Nanoseconds scanned_clock_ = 0;
    Nanoseconds scanned_at_ = 0;
    Nanoseconds next_scan_ = 0;
    Nanoseconds next_thread_poll_ = 0;
    Nanoseconds next_routine_ = 0;
};

inline std::string_view text_of(const Name& name) {
    return {name.data(), ::strnlen(name.data(), name.size() - 1)};
}

}  // namespace sonde::engines::stub
