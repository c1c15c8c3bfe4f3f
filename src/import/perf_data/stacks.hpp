#pragma once

#include "decoders/perf/unwinder.hpp"
#include "import/perf_data/header.hpp"

namespace sonde::perf_data {

/// Gets a sample's stack from whatever perf recorded: a copy of the stack, the kernel's chain of
/// frame pointers, or just an address.
class Stacks {
public:
    Stacks(decoders::SampleUnwinder& unwinder, const Header& header)
        : unwinder_(unwinder), cpu_(cpu_of(header)), can_unwind_(cpu_ != journal::Cpu::kUnknown) {}

    /// Valid until the next call. It may change `sample`.
    tracking::RawStack read(perf::Sample& sample, const Header::Event& event,
                            tracking::Tracker::Process& process);

private:
    journal::WalkEnd read_chain(const perf::Sample& sample, const Header::Event& event,
                                const tracking::AddressSpace& space);

    decoders::SampleUnwinder& unwinder_;
    journal::Cpu cpu_;
    bool can_unwind_;
    decoders::FrameChain chain_{cpu_};
    std::vector<Address> user_frames_;
    Address leaf_ = 0;
};

}  // namespace sonde::perf_data
