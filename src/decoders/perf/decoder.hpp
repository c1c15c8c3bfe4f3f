#pragma once

#include "decoders/perf/late_exits.hpp"
#include "decoders/perf/unwinder.hpp"
#include "decoders/perf/waits.hpp"
#include "tracking/moved_code.hpp"
#include "tracking/switch_markers.hpp"

namespace sonde::decoders {

/// The ring, or the event of a perf.data file, that a record comes from.
struct PerfStream {
    /// The source's own number for it.
    size_t index = 0;
    const perf::Layout& layout;
    /// kNone if the stream is not that of one CPU.
    uint32_t cpu = kNone;
    /// False if another stream has the same forks, exits and names. The kernel sends a copy of
    /// those to every event that asks for mappings.
    bool reports_tasks = true;
};

/// Turns perf_event's records into calls to a Tracker, and so into events. The recorder, the
/// library and the import of perf.data all use it. Records must come in time order.
class PerfDecoder {
public:
    /// Supplies the records, and decides what only it can know, such as a sample's weight.
    class Source {
    public:
        virtual ~Source() = default;
        /// `sample.time` equals `moment.time`. The source weighs the sample and passes it to
        /// `add_sample`, or drops it.
        virtual void on_sample(size_t stream, perf::Sample& sample, tracking::Moment moment) = 0;
        /// The stream's ring was full until `time`, which is on the records' own clock.
        virtual void on_lost(size_t stream, uint64_t count, uint64_t time) = 0;
        /// Whether records of the process's mappings or execs may still be waiting to be decoded.
        virtual bool has_unread_changes(uint32_t /*pid*/) { return true; }

        // The decoder also does its own part for these.
        virtual void on_switch(tracking::Moment /*moment*/, bool /*out*/) {}
        virtual void on_fork(tracking::Moment /*child*/, uint32_t /*parent_tid*/) {}
        /// The tracker still has the old program, or the thread, during these two.
        virtual void on_exec(tracking::Moment /*moment*/) {}
        virtual void on_exit(tracking::Moment /*moment*/) {}
        /// The kernel has stopped an event that interrupts too often, or has started it again.
        virtual void on_throttle(size_t /*stream*/, const perf::Throttle& /*throttle*/,
                                 tracking::Moment /*moment*/) {}
        /// Only `perf record` writes these.
        virtual void on_kernel_mapping(const perf::Mapping& /*mapping*/) {}
    };

    /// A thread that is born while events are being attached can get two of them on each CPU. These
    /// are the records that then count only if they come from the event that was seen first.
    enum class Duplicates : uint8_t { kNone, kSamples, kAll };

    struct Options {
        journal::Cpu cpu = unwind::kNativeCpu;
        /// If not 0, the samples and forks of other processes are ignored.
        uint32_t only_pid = 0;
        /// Ignores the idle task, and the tasks that our pid namespace does not show.
        bool skips_hidden_tasks = false;
        Duplicates duplicates = Duplicates::kNone;
        /// For events that see whole CPUs; see LateExits. The source must call `advance`.
        bool defers_exits = false;
        /// Whether a sample of a process that the tracker does not follow is kept.
        bool samples_unknown_processes = true;
        bool marks_switches = false;
        /// If not 0, context switches become samples of waiting, at this interval.
        Nanoseconds wait_interval = 0;
        /// May be null.
        WaitSource* wait_source = nullptr;
        /// The recording is over, so nobody polls the waits, and the source reports the losses in
        /// `totals` once it has seen them all.
        bool is_replay = false;
    };

    struct Totals {
        /// Samples that the hardware or its driver dropped.
        uint64_t dropped = 0;
        /// Records that were too short for their layout.
        uint64_t malformed = 0;
    };

    PerfDecoder(tracking::Tracker& tracker, Source& source, const Options& options);

    /// `time` is the record's, on the tracker's clock.
    void decode(const perf::Record& record, const PerfStream& stream, Nanoseconds time);
    /// For a context switch that is not among the records.
    void on_switch(perf::Switch change, tracking::Moment moment, uint32_t cpu);
    /// Valid until the next call, or the next record.
    tracking::RawStack unwind(const perf::Sample& sample, tracking::Moment moment,
                              UserState* state = nullptr);
    /// Unwinds a sample, and writes it. Returns how the walk ended.
    journal::WalkEnd add_sample(const perf::Sample& sample, tracking::Weight weight, uint32_t cpu,
                                std::string_view labels = {});
    /// Ends the threads whose deferred exits are due by `now`.
    void advance(Nanoseconds now) { exits_.advance(now); }
    LateExits& late_exits() { return exits_; }
    /// Writes the waits and exits that are still pending.
    void finish(Nanoseconds now);

    SampleUnwinder& unwinder() { return unwinder_; }
    /// Null unless waits are recorded.
    Waits* waits() { return waits_ ? &*waits_ : nullptr; }
    /// The same, but also null if the thread has exited, or another engine samples its process.
    Waits* waits_of(tracking::Moment moment);
    const Totals& totals() const { return totals_; }

private:
    bool is_hidden(uint32_t pid, uint32_t tid) const;
    bool is_duplicate(uint32_t tid, size_t stream, uint64_t event_id);
    void on_sample(perf::Sample& sample, size_t stream, Nanoseconds time);
    void on_other(const perf::Decoded& decoded, const perf::Record& record,
                  const PerfStream& stream, Nanoseconds time);
    void on_mapping(const perf::Mapping& mapping, uint16_t misc, Nanoseconds time);
    void on_task(const perf::Decoded& decoded, uint16_t misc, Nanoseconds time);
    void on_exit(tracking::Moment moment);

    tracking::Tracker& tracker_;
    Source& source_;
    Options options_;
    SampleUnwinder unwinder_{options_.cpu};
    tracking::MovedCodeFinder moved_code_{
        tracker_, [this](uint32_t pid) { return source_.has_unread_changes(pid); }};
    LateExits exits_{tracker_};
    tracking::SwitchMarkers markers_{tracker_};
    std::optional<Waits> waits_;
    /// By tid and stream, the id of the event that counts.
    HashMap<std::pair<uint32_t, size_t>, uint64_t> counted_event_;
    /// One more than the highest stream in `counted_event_`.
    size_t stream_count_ = 0;
    Totals totals_;
};

}  // namespace sonde::decoders
