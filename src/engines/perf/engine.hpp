#pragma once

#include "decoders/perf/decoder.hpp"
#include "engines/perf/accounts.hpp"
#include "engines/perf/cut_watch.hpp"
#include "engines/perf/event_counts.hpp"
#include "engines/perf/events.hpp"
#include "engines/perf/merger.hpp"
#include "engines/perf/parent_guard.hpp"
#include "engines/perf/scheduler_records.hpp"
#include "engines/perf/thinning.hpp"

namespace sonde::engines {

/// Samples other processes with perf_event. One thread drives it.
class PerfEngine final : private RingMerger::Reader, private decoders::PerfDecoder::Source {
public:
    /// A second source of samples: for the time that perf cannot sample well, or for all of it.
    class Assistant {
    public:
        virtual ~Assistant() = default;
        /// The engine is about to wait for records. Returns a descriptor that ends the wait by
        /// becoming readable, or -1.
        virtual int before_wait() = 0;
        /// Takes in the samples that are complete now.
        virtual void collect() = 0;
        /// Passes those up to `time` to the engine.
        virtual void advance(Nanoseconds time) = 0;
        /// Whether its own samples stand for the time of this one of perf's.
        virtual bool replaces(tracking::Moment moment, Nanoseconds weight, bool is_in_kernel,
                              const tracking::RawStack& stack) = 0;
        /// The thread has exited, or called exec.
        virtual void forget(tracking::Moment moment, bool is_exec) = 0;
    };

    /// `wait_source` is used only if the events record waits, and may be null.
    PerfEngine(PerfEvents events, tracking::Tracker& tracker, perf::Kernel& kernel,
               decoders::WaitSource* wait_source = nullptr);
    PerfEngine(const PerfEngine&) = delete;
    PerfEngine& operator=(const PerfEngine&) = delete;

    /// Null unless the options ask for them.
    CpuAccounts* accounts() { return accounts_ ? &*accounts_ : nullptr; }
    /// It must outlive the last `poll` or `stop`.
    void set_assistant(Assistant& assistant) { assistant_ = &assistant; }
    /// The caller counts the sample in the accounts.
    void add_sample(tracking::Moment moment, const tracking::RawStack& stack,
                    tracking::Weight weight, uint32_t cpu);

    // For an assistant that takes all samples.
    Nanoseconds clock_offset() const { return events_.clock_offset; }
    /// False where the events do not report the thread's mappings, as before a command's exec and
    /// in a setuid program, and for a process that has been handed over.
    bool wants_sample(tracking::Moment moment, bool is_exiting);
    /// Keeps the time of a sample that is not wanted, if it is a setuid program's or its
    /// descendants'.
    void add_unfollowed_sample(tracking::Moment moment, Nanoseconds weight);
    /// Where `PerfOptions::leaves_switches_to_sampler`.
    void add_switch(perf::Switch change, tracking::Moment moment, uint32_t cpu);
    void on_lost_switches(Nanoseconds until);
    void count_sample(tracking::Moment moment, Nanoseconds weight);
    /// True for a thread that the tracker keeps only for the samples of its last moments.
    bool has_exited(uint32_t tid) { return decoder_.late_exits().contains(tid); }
    bool has_exited(const tracking::Tracker::Process& process);
    tracking::RawStack unwind(const perf::Sample& sample, tracking::Moment moment,
                              decoders::UserState& state) {
        return decoder_.unwind(sample, moment, &state);
    }
    /// Null unless waits are recorded; the second also where those of this thread are not.
    decoders::Waits* waits() { return waits_; }
    decoders::Waits* waits_of(tracking::Moment moment) { return decoder_.waits_of(moment); }
    /// Keep the time of samples for which there was no room, with and without their thread.
    void add_lost_sample(tracking::Moment moment, Nanoseconds weight);
    void add_unowned_loss(uint64_t count, Nanoseconds weight);

    /// Whether that CPU's samples were being lost at `time`, up to which records have been passed
    /// on.
    bool has_gap(uint32_t cpu, Nanoseconds time) const;
    /// The processes whose stacks have been found to need more than perf copies, since the last
    /// call.
    std::vector<uint32_t> take_deep_processes() { return std::exchange(deep_processes_, {}); }

    /// Adds a process that is already running. Its RingKind::kChanges events must be enabled.
    void adopt(uint32_t pid, std::span<const uint32_t> threads, Nanoseconds time);
    /// Ends the waits and settles the accounts of a process that is being handed over to another
    /// engine. It must not have exited.
    void hand_over(const tracking::Tracker::Process& process, Nanoseconds time);
    /// Enables sampling, for targets whose events are not enabled by an exec.
    void start();
    /// Adds another command, which is sampled from its next exec.
    Result<> add_command(uint32_t pid);

    /// Waits until there are records, `wake` is readable or `timeout` has passed, and then passes
    /// on what the rings hold.
    void poll(int wake, Nanoseconds timeout);
    /// Has `poll` sleep through perf's records while they are few. The assistant must then wake it
    /// when a sample needs a binary that could be gone later.
    void read_in_batches(bool is_on) { reads_in_batches_ = is_on; }
    /// Whether every target process has exited.
    bool targets_gone() const { return watched_ == events_.targets.size(); }
    /// The time that the targets have spent on a CPU, by the kernel's count. Reading the count
    /// interrupts them, so call this only a few times a second. It also updates the time per cycle,
    /// by which cycle samples are weighed.
    Nanoseconds measure_cpu_time();
    /// Lowers the sample rate to the original rate divided by `divisor`.
    void slow_down(uint32_t divisor);
    /// Writes the samples, balances and waits up to now, so that none is charged to the next
    /// period.
    void flush();
    /// Stops sampling, and passes on the last records.
    void stop();

private:
    struct CpuState {
        double cycle_time = 0;
        perf::Reading last_reading;
    };
    struct Ring {
        uint64_t announced_losses = 0;
        /// The ring was full, and took no samples from its last record until this time.
        Nanoseconds gap_until = 0;
        /// The summed readings of the events that have been closed.
        perf::Reading closed;
    };

    bool is_cpu_wide() const { return events_.options.is_cpu_wide(); }
    decoders::PerfDecoder::Options decoding(decoders::WaitSource* wait_source) const;
    uint32_t cpu_number(size_t ring) const;
    bool is_handed_over(tracking::Moment moment, bool is_in_kernel);
    void enable();
    void wait_for_records(int wake, int assistant, Nanoseconds timeout);
    void wait_for_work(int wake, Nanoseconds timeout);
    void drain();
    /// Drains, and brings the accounts up to date.
    void settle();
    perf::Reading read_ring(size_t ring);
    void on_record(size_t ring, const perf::Record& record, uint64_t time) override;
    void on_gap(size_t ring) override;
    bool has_unread_changes(uint32_t pid) override { return merger_.holds_changes(pid); }
    void on_sample(size_t ring, perf::Sample& sample, tracking::Moment moment) override;
    void on_lost(size_t ring, uint64_t count, uint64_t time) override;
    void on_switch(tracking::Moment moment, bool out) override;
    void on_fork(tracking::Moment child, uint32_t parent_tid) override;
    void on_exec(tracking::Moment moment) override;
    void on_exit(tracking::Moment moment) override;
    void on_throttle(size_t ring, const perf::Throttle& throttle, tracking::Moment moment) override;
    void watch_cuts(uint32_t pid, journal::WalkEnd end);
    tracking::Weight weigh(size_t ring, const perf::Sample& sample);
    /// Stands for the owner of what no record tells the owner of.
    tracking::Moment unknown_thread();
    void compare_with_count();
    void count_loss(size_t ring, uint64_t count);
    perf::Event& owner_of(size_t ring) { return events_.targets.front()[ring]; }

    PerfEvents events_;
    tracking::Tracker& tracker_;
    perf::Kernel& kernel_;
    decoders::PerfDecoder decoder_;
    RingMerger merger_;
    /// Null unless waits are recorded.
    decoders::Waits* waits_ = decoder_.waits();
    SchedulerRecords scheduler_records_;
    std::optional<CpuAccounts> accounts_;
    Nanoseconds drained_at_ = 0;
    Nanoseconds next_settling_ = 0;
    /// Of the latest exec, or of the attaching.
    Nanoseconds last_start_ = 0;
    Assistant* assistant_ = nullptr;
    bool has_collected_ = false;
    ParentGuard parent_guard_{kernel_};
    /// By pid, for the processes that have had a cut stack lately.
    HashMap<uint32_t, CutWatch> cut_watches_;
    std::vector<uint32_t> deep_processes_;
    std::vector<CpuState> cpus_;
    std::vector<Ring> rings_;
    /// The index of the target whose events are polled. All earlier targets have exited, and so
    /// have their descendants.
    size_t watched_ = 0;
    /// The rings, and then the caller's and the assistant's descriptors.
    std::vector<pollfd> polled_;
    /// When sampling an event other than time: its counter id, and the number of events that the
    /// samples stand for.
    uint32_t counter_ = 0;
    uint64_t sampled_count_ = 0;
    EventCounts event_counts_;
    /// The events' periods have been multiplied by this.
    uint32_t period_multiplier_ = 1;
    Thinning thinning_;
    Nanoseconds cpu_time_at_start_ = 0;
    Nanoseconds enable_delay_ = kMillisecond;
    std::optional<Nanoseconds> next_enabling_;
    Nanoseconds next_wait_poll_ = 0;
    bool reads_in_batches_ = false;
    /// Since the last settling.
    size_t record_count_ = 0;
    /// The records before that came so fast that a batch of them might not fit in the rings.
    bool was_flooded_ = false;
    bool records_left_ = false;
    bool saw_gap_ = false;
};

}  // namespace sonde::engines
