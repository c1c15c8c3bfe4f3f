#pragma once

#include "engines/perf/translator.hpp"
#include "formats/perf_data/header.hpp"

namespace sonde::formats::perf_data {

/// Gets a sample's stack from whatever perf recorded: a copy of the stack, the kernel's chain of
/// frame pointers, or just an address.
class Stacks {
public:
    Stacks(engines::PerfTranslator& translator, const Header& header)
        : translator_(translator),
          cpu_(cpu_of(header)),
          can_unwind_(cpu_ != object::Cpu::kUnknown) {}

    /// Valid until the next call. It may change `sample`.
    trace::RawStack read(perf::Sample& sample, const Header::Event& event,
                         trace::Tracker::Process& process);

private:
    unwind::End read_chain(const perf::Sample& sample, const Header::Event& event,
                           const trace::AddressSpace& space);
    unwind::Step::Kind step_at(Address address, bool is_leaf, const trace::AddressSpace& space);

    engines::PerfTranslator& translator_;
    object::Cpu cpu_;
    bool can_unwind_;
    std::unique_ptr<unwind::RuleCache> cache_ = std::make_unique<unwind::RuleCache>();
    std::vector<Address> user_frames_;
    Address leaf_ = 0;
};

}  // namespace sonde::formats::perf_data
