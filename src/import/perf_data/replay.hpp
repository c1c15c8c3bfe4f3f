#pragma once

#include "engines/perf/late_exits.hpp"
#include "engines/perf/waits.hpp"
#include "import/perf_data/binaries.hpp"
#include "import/perf_data/jit_files.hpp"
#include "import/perf_data/stacks.hpp"
#include "import/perf_data/weights.hpp"
#include "tracking/switch_markers.hpp"

namespace sonde::perf_data {

/// Turns the kernel's records into a profile, through the events that a live recording has.
class Replay final : private journal::EventSink {
public:
    /// The header must have all its events. `start` is the time of the first record that has one.
    Replay(const Header& header, const Options& options, Nanoseconds start, Nanoseconds written_at);
    Replay(const Replay&) = delete;
    Replay& operator=(const Replay&) = delete;

    /// In time order. `event` is an index into the header's.
    void take(const perf::Record& record, Index event, Nanoseconds time);
    Result<Imported> finish();

private:
    void write(const journal::Event& event) override { builder_.write(event); }
    void notice_mapping(const tracking::MappedFile& file, uint32_t tid) override;

    void on_sample(perf::Sample& sample, Index event);
    void add_sample(Index event, uint64_t period, const tracking::RawStack& stack,
                    tracking::Moment moment, uint32_t cpu);
    void on_switch(perf::Switch change, const perf::Origin& origin, Index event);
    void on_change(const perf::Decoded& record, uint16_t misc);
    void describe_libraries(profile::RawProfile& raw_profile) const;
    void add_warnings();

    const Header& header_;
    const Options& options_;
    Nanoseconds start_;
    Nanoseconds written_at_;
    Nanoseconds now_;
    profile::Builder builder_;
    Binaries binaries_;
    Weights weights_;
    tracking::Tracker tracker_;
    engines::PerfTranslator translator_{tracker_, cpu_of(header_)};
    Stacks stacks_{translator_, header_};
    engines::LateExits exits_{tracker_};
    tracking::SwitchMarkers markers_{tracker_};
    std::optional<engines::Waits> waits_;
    JitFiles jit_files_;
    /// By an event's id and a thread: the count that the last sample read.
    HashMap<std::pair<uint64_t, uint32_t>, uint64_t> last_counts_;
    Address kernel_base_ = 0;
    Buffer kernel_build_id_;
    bool has_samples_ = false;
    uint64_t lost_ = 0;
    uint64_t dropped_ = 0;
    uint64_t malformed_ = 0;
    uint64_t left_out_ = 0;
};

}  // namespace sonde::perf_data
