#pragma once

#include "decoders/perf/decoder.hpp"
#include "engines/engine.hpp"
#include "engines/perf/cut_watch.hpp"
#include "engines/perf/in_process_events.hpp"
#include "engines/perf/merger.hpp"
#include "engines/perf/thinning.hpp"
#include "engines/thread_balances.hpp"
#include "in_process/state/label_clock.hpp"
#include "in_process/state/labels.hpp"

namespace sonde::engines {

/// Samples its own process with perf_event: the host gets no signal, and runs none of our code.
class InProcessPerfEngine final : public Engine,
                                  private RingMerger::Reader,
                                  private decoders::PerfDecoder::Source {
public:
    /// Opens no perf event yet: `start` does.
    static Opened open(const Request& request, Feedback& feedback);
    InProcessPerfEngine(uint32_t pid, InProcessPerfOptions options, perf::Kernel& kernel);
    ~InProcessPerfEngine() override;

    void describe(journal::RecordingEvent& recording) const override;
    Result<> start(tracking::Tracker& tracker) override;
    Nanoseconds poll(int wake, Nanoseconds timeout) override;
    void stop() override;
    Nanoseconds interval() const override { return interval_; }
    void set_interval(Nanoseconds wanted) override;
    std::optional<Nanoseconds> flush() override;
    std::optional<Obstacle> shortcoming() const override { return shortcoming_; }

private:
    void drain();
    /// Drains, and then reports the time in the kernel if that is not sampled.
    void drain_and_settle();
    void on_record(size_t ring, const perf::Record& record, uint64_t time) override;
    void on_gap(size_t ring) override;
    bool has_unread_changes(uint32_t pid) override { return merger_.holds_changes(pid); }
    void on_sample(size_t ring, perf::Sample& sample, tracking::Moment moment) override;
    void on_lost(size_t ring, uint64_t count, uint64_t time) override;
    void on_exit(tracking::Moment /*moment*/) override { recent_exits_++; }
    void detect_short_threads(Nanoseconds now);

    uint32_t pid_;
    /// Null until the first start.
    tracking::Tracker* tracker_ = nullptr;
    tracking::Tracker::Process* process_ = nullptr;
    InProcessPerfOptions options_;
    perf::Kernel& kernel_;
    std::optional<decoders::PerfDecoder> decoder_;
    Nanoseconds clock_offset_ = 0;
    std::optional<in_process::LabelClock> label_clock_;
    in_process::ThreadLabels::Packed labels_{};
    std::optional<InProcessEvents> events_;
    RingMerger merger_;
    Nanoseconds interval_ = 0;
    Nanoseconds next_read_ = 0;
    bool saw_gap_ = false;
    size_t recent_exits_ = 0;
    size_t recent_samples_ = 0;
    size_t recent_mappings_ = 0;
    Nanoseconds next_halving_ = 0;
    bool has_short_threads_ = false;
    Thinning thinning_;
    CutWatch cut_watch_;
    /// Used only where the kernel is excluded.
    ThreadBalances balances_;
    std::optional<Obstacle> shortcoming_;
};

}  // namespace sonde::engines
