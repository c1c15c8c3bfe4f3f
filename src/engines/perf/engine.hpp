#pragma once

#include "engines/perf/events.hpp"
#include "engines/perf/merger.hpp"
#include "engines/perf/translator.hpp"

namespace sonde::engines {

/// Samples a process and all its descendants with perf_event. One thread drives it.
class PerfEngine final : private RingMerger::Reader {
public:
    PerfEngine(PerfEvents events, trace::Tracker& tracker, perf::Kernel& kernel);
    PerfEngine(const PerfEngine&) = delete;
    PerfEngine& operator=(const PerfEngine&) = delete;

    /// Waits until there are records, `wake` is readable or `timeout` has passed, and then passes
    /// on what the rings hold.
    void pump(int wake, Nanoseconds timeout);
    /// Whether every process that it watched has exited.
    bool targets_gone() const;
    /// The time that the targets have spent on a CPU, by the kernel's count. It interrupts them,
    /// so call it a few times a second. It also keeps the weights of cycle samples true.
    Nanoseconds measure_cpu_time();
    /// Stops sampling, and passes on the last records.
    void stop();

private:
    struct CpuState {
        double cycle_time = 0;
        perf::Reading last_reading;
    };

    void drain();
    void on_record(size_t ring, const perf::Record& record, uint64_t time) override;
    void on_gap(size_t ring) override;
    void count_loss(size_t ring, uint64_t count);
    perf::Event& event_of(size_t ring);

    PerfEvents events_;
    trace::Tracker& tracker_;
    perf::Kernel& kernel_;
    PerfTranslator translator_;
    RingMerger merger_;
    std::vector<CpuState> cpus_;
    /// These go by ring number: samples then changes, for each CPU. `polled_` ends with `wake`.
    std::vector<uint64_t> losses_;
    std::vector<pollfd> polled_;
    bool records_left_ = false;
    bool saw_gap_ = false;
};

}  // namespace sonde::engines
