#pragma once

#include "decoders/perf/frame_chain.hpp"
#include "sonde/perf/record.hpp"
#include "tracking/tracker.hpp"
#include "unwind/walker.hpp"

namespace sonde::decoders {

/// A sample's registers and stack, where they have not come in perf's record.
class UserState {
public:
    virtual ~UserState() = default;
    virtual const unwind::Registers& registers() const = 0;
    /// Whether any of the stack could be copied.
    virtual bool has_memory() const = 0;
    /// Gives the user's frames and their end, which are valid until the next call.
    virtual tracking::RawStack walk(const tracking::AddressSpace& space,
                                    unwind::RuleCache& cache) = 0;
};

/// Unwinds a sample's copy of the stack where it lies, in a ring or in a file.
class SampleUnwinder {
public:
    explicit SampleUnwinder(journal::Cpu cpu) : cpu_(cpu) {}

    /// Valid until the next call.
    tracking::RawStack unwind(const perf::Sample& sample, tracking::Tracker::Process& process,
                              UserState* state = nullptr);

private:
    void read_kernel_frames(const perf::Sample& sample);
    template <class Arch>
    tracking::RawStack read_user_frames(Arch arch, const perf::Sample& sample, UserState* state,
                                        tracking::Tracker::Process& process,
                                        const tracking::AddressSpace& space);
    tracking::RawStack frames_of(unwind::Walk walk) const {
        return {.user = std::span(user_frames_).first(walk.frame_count), .end = walk.end};
    }
    template <class Arch>
    unwind::Walk continue_along_chain(unwind::Walk walk, const unwind::Registers& registers,
                                      const unwind::StackCopy& stack, const perf::Sample& sample,
                                      const tracking::AddressSpace& space);

    /// Every frame takes at least a word of the largest copy.
    static constexpr size_t kMaxFrames = 8192;

    journal::Cpu cpu_;
    std::unique_ptr<unwind::RuleCache> cache_ = std::make_unique<unwind::RuleCache>();
    FrameChain chain_{cpu_};
    std::vector<Address> kernel_frames_;
    std::vector<Address> user_frames_ = std::vector<Address>(kMaxFrames);
};

}  // namespace sonde::decoders
