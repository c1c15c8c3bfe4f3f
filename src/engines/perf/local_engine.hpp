#pragma once

#include "engines/engine.hpp"
#include "engines/perf/local_events.hpp"
#include "engines/perf/merger.hpp"
#include "engines/perf/thinning.hpp"
#include "engines/perf/translator.hpp"
#include "in_process/state/label_clock.hpp"
#include "in_process/state/labels.hpp"

namespace sonde::engines {

/// Samples its own process with perf_event: the host gets no signal, and runs none of our code.
class LocalPerfEngine final : public engines::Engine, private RingMerger::Reader {
public:
    /// The options' period is ignored. A choosy one reports its shortcomings; another works round
    /// them.
    LocalPerfEngine(tracking::Tracker& tracker, tracking::Tracker::Process& process,
                    LocalPerfOptions options, perf::Kernel& kernel);
    LocalPerfEngine(const LocalPerfEngine&) = delete;
    LocalPerfEngine& operator=(const LocalPerfEngine&) = delete;
    ~LocalPerfEngine() override;

    Result<> run(Nanoseconds interval) override;
    void halt() override;
    void drain() override;
    Nanoseconds poll() override;
    const char* shortcoming() const override { return shortcoming_; }

private:
    void on_record(size_t ring, const perf::Record& record, uint64_t time) override;
    void on_gap(size_t ring) override;
    void on_sample(const perf::Sample& sample, size_t ring);
    void on_exit(uint32_t tid);
    void weigh_exits(Nanoseconds now);

    tracking::Tracker& tracker_;
    tracking::Tracker::Process& process_;
    LocalPerfOptions options_;
    perf::Kernel& kernel_;
    PerfTranslator translator_;
    Nanoseconds clock_offset_;
    in_process::LabelClock label_clock_;
    in_process::ThreadLabels::Packed labels_{};
    std::optional<LocalEvents> events_;
    RingMerger merger_;
    Nanoseconds interval_ = 0;
    Nanoseconds next_read_ = 0;
    bool saw_gap_ = false;
    /// A thread born while we attached may have two events on a CPU. This is the one that counts.
    HashMap<std::pair<uint32_t, size_t>, uint64_t> counted_event_;
    size_t recent_exits_ = 0;
    size_t recent_samples_ = 0;
    Nanoseconds next_halving_;
    bool has_short_threads_ = false;
    Thinning thinning_;
    const char* shortcoming_ = nullptr;
};

}  // namespace sonde::engines
