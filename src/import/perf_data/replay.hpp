#pragma once

#include "decoders/perf/decoder.hpp"
#include "import/perf_data/binaries.hpp"
#include "import/perf_data/jit_files.hpp"
#include "import/perf_data/losses.hpp"
#include "import/perf_data/stacks.hpp"
#include "import/perf_data/weights.hpp"

namespace sonde::perf_data {

/// Turns the kernel's records into a profile, through the events that a live recording has.
class Replay final : private journal::EventSink, private decoders::PerfDecoder::Source {
public:
    /// The header must have all its events. `start` is the time of the first record that has one.
    /// `written_at` is the time of the file, which a stream lacks.
    Replay(const Header& header, const Options& options, Nanoseconds start,
           std::optional<Nanoseconds> written_at);
    Replay(const Replay&) = delete;
    Replay& operator=(const Replay&) = delete;

    /// In time order. `event` is an index into the header's.
    void take(const perf::Record& record, Index event, Nanoseconds time);
    Result<Imported> finish();

private:
    void write(const journal::Event& event) override { builder_.write(event); }
    void notice_mapping(const tracking::MappedFile& file, uint32_t tid) override;

    void on_sample(size_t stream, perf::Sample& sample, tracking::Moment moment) override;
    void on_lost(size_t stream, uint64_t count, uint64_t time) override;
    void on_switch(tracking::Moment moment, bool out) override {
        weights_.on_switch(moment, out, tracker_);
    }
    void on_exit(tracking::Moment moment) override { weights_.on_exit(moment.tid, now_, tracker_); }
    void on_throttle(size_t stream, const perf::Throttle& throttle,
                     tracking::Moment moment) override {
        weights_.on_throttle(static_cast<Index>(stream), throttle, moment, tracker_);
    }
    void on_kernel_mapping(const perf::Mapping& mapping) override;

    tracking::Weight add_sample(Index event, uint64_t period, const tracking::RawStack& stack,
                                tracking::Moment moment, uint32_t cpu);
    uint64_t other_losses() const;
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
    decoders::PerfDecoder decoder_;
    Losses losses_{tracker_};
    Stacks stacks_{decoder_.unwinder(), header_};
    JitFiles jit_files_;
    /// By an event's id and a thread: the count that the last sample read.
    HashMap<std::pair<uint64_t, uint32_t>, uint64_t> last_counts_;
    Address kernel_base_ = 0;
    Buffer kernel_build_id_;
    bool has_samples_ = false;
    uint64_t lost_ = 0;
    uint64_t left_out_ = 0;
};

}  // namespace sonde::perf_data
