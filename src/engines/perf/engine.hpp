#pragma once

#include "decoders/perf/decoder.hpp"
#include "engines/perf/events.hpp"
#include "engines/perf/merger.hpp"
#include "engines/perf/thinning.hpp"

namespace sonde::engines {

/// Samples other processes with perf_event. One thread drives it.
class PerfEngine final : private RingMerger::Reader, private decoders::PerfDecoder::Source {
public:
    /// `wait_source` is used only if the events record waits, and may be null.
    PerfEngine(PerfEvents events, tracking::Tracker& tracker, perf::Kernel& kernel,
               decoders::WaitSource* wait_source = nullptr);
    PerfEngine(const PerfEngine&) = delete;
    PerfEngine& operator=(const PerfEngine&) = delete;

    /// Adds a process that is already running. Its RingKind::kChanges events must be enabled.
    void adopt(uint32_t pid, std::span<const uint32_t> threads, Nanoseconds time);
    /// Ends the waits of a thread whose process has been handed over to another engine.
    void hand_over(tracking::Moment moment);
    /// Enables sampling, for targets whose events are not enabled by an exec.
    void start();
    /// Adds another command, which is sampled from its next exec.
    Result<> add_command(uint32_t pid);

    /// Waits until there are records, `wake` is readable or `timeout` has passed, and then passes
    /// on what the rings hold.
    void poll(int wake, Nanoseconds timeout);
    /// Whether every target process has exited.
    bool targets_gone() const { return watched_ == events_.targets.size(); }
    /// The time that the targets have spent on a CPU, by the kernel's count. Reading the count
    /// interrupts them, so call this only a few times a second. It also updates the time per cycle,
    /// by which cycle samples are weighed.
    Nanoseconds measure_cpu_time();
    /// Lowers the sample rate to the original rate divided by `divisor`.
    void slow_down(uint32_t divisor);
    /// Stops sampling, and passes on the last records.
    void stop();

private:
    struct CpuState {
        double cycle_time = 0;
        perf::Reading last_reading;
    };
    struct Ring {
        uint64_t announced_losses = 0;
        /// The summed readings of the events that have been closed.
        perf::Reading closed;
    };

    bool is_cpu_wide() const;
    decoders::PerfDecoder::Options decoding(decoders::WaitSource* wait_source) const;
    uint32_t cpu_number(size_t ring) const;
    bool is_handed_over(tracking::Moment moment);
    void enable();
    void wait_for_records(int wake, Nanoseconds timeout);
    void drain();
    perf::Reading read_ring(size_t ring);
    void on_record(size_t ring, const perf::Record& record, uint64_t time) override;
    void on_gap(size_t ring) override;
    bool has_unread_changes() override { return merger_.holds_changes(); }
    void on_sample(size_t ring, perf::Sample& sample, tracking::Moment moment) override;
    void on_lost(size_t ring, uint64_t count, uint64_t time) override;
    tracking::Weight weigh(size_t ring, const perf::Sample& sample);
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
    std::vector<CpuState> cpus_;
    std::vector<Ring> rings_;
    /// The index of the target whose events are polled. All earlier targets have exited, and so
    /// have their descendants.
    size_t watched_ = 0;
    std::vector<pollfd> polled_;
    /// When sampling an event other than time: its counter id, and the number of events that the
    /// samples stand for.
    uint32_t counter_ = 0;
    uint64_t sampled_count_ = 0;
    /// The events' periods have been multiplied by this.
    uint32_t period_multiplier_ = 1;
    Thinning thinning_;
    Nanoseconds cpu_time_at_start_ = 0;
    Nanoseconds enable_delay_ = kMillisecond;
    std::optional<Nanoseconds> next_enabling_;
    Nanoseconds next_wait_poll_ = 0;
    bool records_left_ = false;
    bool saw_gap_ = false;
};

}  // namespace sonde::engines
