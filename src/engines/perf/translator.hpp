#pragma once

#include "sonde/perf/record.hpp"
#include "tracking/tracker.hpp"
#include "unwind/walker.hpp"

namespace sonde::engines {

/// Tells a Tracker what perf_event records mean, and unwinds the samples among them in place.
class PerfTranslator {
public:
    explicit PerfTranslator(tracking::Tracker& tracker, journal::Cpu cpu = unwind::kNativeCpu)
        : tracker_(tracker), cpu_(cpu) {}

    void sample(const perf::Sample& sample, tracking::Weight weight, uint32_t cpu,
                std::string_view labels = {});
    /// Valid until the next call.
    tracking::RawStack unwind(const perf::Sample& sample, tracking::Tracker::Process& process);
    /// Ignores records that are not about mappings, threads or processes.
    void change(const perf::Decoded& record, Nanoseconds time);

private:
    void read_kernel_frames(const perf::Sample& sample);
    template <class Arch>
    unwind::Walk read_user_frames(Arch arch, const perf::Sample& sample,
                                  tracking::Tracker::Process& process, bool is_trusted);

    /// Every frame takes at least a word of the largest copy.
    static constexpr size_t kMaxFrames = 8192;

    tracking::Tracker& tracker_;
    journal::Cpu cpu_;
    std::unique_ptr<unwind::RuleCache> cache_ = std::make_unique<unwind::RuleCache>();
    std::vector<Address> kernel_frames_;
    std::vector<Address> user_frames_ = std::vector<Address>(kMaxFrames);
};

}  // namespace sonde::engines
