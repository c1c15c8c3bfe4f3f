#include "import/perf_data/stacks.hpp"

#include "decoders/perf/registers.hpp"
#include "unwind/arch.hpp"

namespace sonde::perf_data {

using journal::WalkEnd;
using Kind = unwind::Step::Kind;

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

Kind Stacks::step_at(Address address, bool is_leaf, const tracking::AddressSpace& space) {
    if (!can_unwind_) return Kind::kNeedsWholeRule;
    unwind::RuleCache::Entry& entry = cache_->entry(address);
    if (!entry.holds(address, space.version()))
        unwind::with_arch(cpu_, [&]<class Arch>(Arch) {
            unwind::detail::learn<Arch>(entry, space, address, is_leaf);
        });
    return entry.step.kind;
}

WalkEnd Stacks::read_chain(const perf::Sample& sample, const Header::Event& event,
                           const tracking::AddressSpace& space) {
    user_frames_.clear();
    bool in_user_part = false;
    bool skips_caller = false;
    size_t depth = 0;
    for (Address address : sample.callchain) {
        if (address >= PERF_CONTEXT_MAX) {
            in_user_part = address == PERF_CONTEXT_USER;
            continue;
        }
        depth++;
        if (!in_user_part) continue;
        bool is_leaf = user_frames_.empty();
        if (!is_leaf) address--;
        // The kernel follows whatever the register holds.
        if (!is_leaf && space.mapping_at(address) == nullptr) return WalkEnd::kNoFramePointer;
        // A function that has set up no frame still has an outer one's in the register, so at least
        // its caller is missing. The address 0 reads "[unknown]".
        if (skips_caller) user_frames_.push_back(0);
        user_frames_.push_back(address);
        Kind step = step_at(address, is_leaf, space);
        if (step == Kind::kRoot) return WalkEnd::kRoot;
        // On arm64, a rule that starts from the stack pointer does not mean that there is no frame.
        bool is_arm = cpu_ == journal::Cpu::kArm64;
        skips_caller = step == (is_arm ? Kind::kFromLinkRegister : Kind::kFromStackPointer);
        // perf samples the link register for this.
        if (auto link = is_arm && is_leaf && skips_caller ? link_register(sample) : std::nullopt) {
            user_frames_.push_back(*link - 1);
            skips_caller = false;
        }
    }
    uint16_t limit = event.attributes.sample_max_stack;
    return depth >= (limit != 0 ? limit : PERF_MAX_STACK_DEPTH) ? WalkEnd::kTooManyFrames
                                                                : WalkEnd::kNoFramePointer;
}

}  // namespace sonde::perf_data
