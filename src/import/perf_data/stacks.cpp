#include "import/perf_data/stacks.hpp"

#include "decoders/perf/registers.hpp"
#include "unwind/arch.hpp"

namespace sonde::perf_data {

using journal::WalkEnd;

namespace {

std::optional<Address> link_register(const perf::Sample& sample) {
    constexpr unwind::RegisterRoles kRoles = unwind::Arm64::kRoles;
    if (sample.user_registers.abi != PERF_SAMPLE_REGS_ABI_64) return std::nullopt;
    auto link =
        decoders::read_registers(unwind::Arm64{}, sample.user_registers).get(kRoles.link_register);
    return link ? std::optional(*link & kRoles.address_mask) : std::nullopt;
}

}  // namespace

tracking::RawStack Stacks::read(perf::Sample& sample, const Header::Event& event,
                                tracking::Tracker::Process& process) {
    bool has_copy = (event.layout.sample_type & PERF_SAMPLE_STACK_USER) != 0;
    perf::Registers registers = sample.user_registers;
    if (!has_copy || !can_unwind_) sample.user_registers = {};
    tracking::RawStack stack = unwinder_.unwind(sample, process);
    sample.user_registers = registers;
    leaf_ = sample.ip;
    if (sample.in_kernel && stack.kernel.empty()) stack.kernel = {&leaf_, 1};
    if (!stack.user.empty()) return stack;

    WalkEnd end = read_chain(sample, event, process.space);
    if (user_frames_.empty()) {
        end = has_copy && !can_unwind_ ? WalkEnd::kUnsupportedCpu : WalkEnd::kNoCallGraph;
        if (!sample.in_kernel) user_frames_.push_back(sample.ip);
    }
    // Until exec finishes, the chain is the old program's and the mappings are the new one's.
    process.started =
        process.started || !sample.in_kernel ||
        (!user_frames_.empty() && process.space.mapping_at(user_frames_[0]) != nullptr);
    bool is_all_kernel = sample.in_kernel && !sample.callchain.empty() &&
                         (!process.started || process.space.empty() || (has_copy && can_unwind_));
    if (is_all_kernel) return stack;
    stack.user = user_frames_;
    stack.end = end;
    return stack;
}

WalkEnd Stacks::read_chain(const perf::Sample& sample, const Header::Event& event,
                           const tracking::AddressSpace& space) {
    user_frames_.clear();
    std::vector<Address> chain = decoders::user_chain_of(sample);
    if (chain.empty()) return WalkEnd::kNoFramePointer;
    user_frames_.push_back(chain[0]);
    auto link = chain_.link_at(chain[0], true, space);
    // perf samples the link register for this.
    bool is_frameless_arm =
        cpu_ == journal::Cpu::kArm64 && link == decoders::FrameChain::Link::kOuterCaller;
    if (auto caller = is_frameless_arm ? link_register(sample) : std::nullopt) {
        user_frames_.push_back(*caller - 1);
        link = decoders::FrameChain::Link::kCaller;
    }
    if (auto end = chain_.append(user_frames_, link, std::span(chain).subspan(1), space))
        return *end;
    int64_t depth = 0;
    for (Address address : sample.callchain) depth += address < PERF_CONTEXT_MAX ? 1 : 0;
    uint16_t limit = event.attributes.sample_max_stack;
    return depth >= (limit != 0 ? limit : PERF_MAX_STACK_DEPTH) ? WalkEnd::kTooManyFrames
                                                                : WalkEnd::kNoFramePointer;
}

}  // namespace sonde::perf_data
