#include "decoders/perf/unwinder.hpp"

#include "decoders/perf/registers.hpp"

namespace sonde::decoders {

using journal::WalkEnd;

namespace {

/// The walker's ModuleSet. It notes the frame at which the walk ends.
struct LastFrame : tracking::SpaceView {
    using SpaceView::SpaceView;
    void before_step(Address /*address*/, const unwind::Frame& frame, const unwind::Recipe& used) {
        registers = frame.registers();
        recipe = used;
    }

    unwind::Registers registers;
    unwind::Recipe recipe;
};

}  // namespace

void SampleUnwinder::read_kernel_frames(const perf::Sample& sample) {
    kernel_frames_.clear();
    // A counter's interrupt can land in the kernel although the event excludes it. Such a sample
    // has no call chain, and belongs to the user code that overflowed the counter.
    for (Address address : sample.callchain) {
        if (address == PERF_CONTEXT_KERNEL) continue;
        if (address >= PERF_CONTEXT_MAX) break;
        kernel_frames_.push_back(kernel_frames_.empty() ? address : address - 1);
    }
}

template <class Arch>
tracking::RawStack SampleUnwinder::read_user_frames(Arch arch, const perf::Sample& sample,
                                                    UserState* state,
                                                    tracking::Tracker::Process& process,
                                                    const tracking::AddressSpace& space) {
    unwind::Registers registers =
        state != nullptr ? state->registers() : read_registers(arch, sample.user_registers);
    bool has_memory = state != nullptr ? state->has_memory() : sample.user_stack.size() != 0;
    // Until exec finishes, the registers are the old program's and the mappings the new one's.
    process.started = process.started || !sample.in_kernel ||
                      (has_memory && process.space.mapping_at(registers.instruction) != nullptr);
    if (!process.started) return {};
    if (sample.user_registers.abi != PERF_SAMPLE_REGS_ABI_64) {
        user_frames_[0] = registers.instruction;
        return frames_of({1, WalkEnd::kUnsupportedCpu});
    }
    if (state != nullptr) return state->walk(space, *cache_);
    unwind::StackCopy stack(registers.get(Arch::kRoles.stack_pointer).value_or(0),
                            sample.user_stack.first, sample.user_stack.second);
    unwind::Walk walk = unwind::walk<Arch>(registers, stack, space, *cache_, user_frames_);
    // On arm64, a walk does not recover the frame pointer from Go's frames.
    return frames_of(walk.end == WalkEnd::kOtherStack && std::is_same_v<Arch, unwind::Amd64>
                         ? continue_along_chain<Arch>(walk, registers, stack, sample, space)
                         : walk);
}

/// The kernel followed the frame pointers while the thread stood still, onto stacks that it did not
/// copy. If it came through the walk's last frame, the rest of its chain has that frame's callers.
template <class Arch>
unwind::Walk SampleUnwinder::continue_along_chain(unwind::Walk walk,
                                                  const unwind::Registers& registers,
                                                  const unwind::StackCopy& stack,
                                                  const perf::Sample& sample,
                                                  const tracking::AddressSpace& space) {
    std::vector<Address> chain = user_chain_of(sample);
    if (chain.empty()) return walk;
    LastFrame last(space);
    unwind::walk_exactly<Arch>(registers, stack, last, user_frames_);
    size_t next = 1;
    for (Address record = registers.get(Arch::kRoles.frame_pointer).value_or(0);
         record != last.registers.get(Arch::kRoles.frame_pointer); next++) {
        if (next == chain.size() || !stack.read(record, record)) return walk;
    }
    std::vector<Address> frames{user_frames_[walk.frame_count - 1]};
    auto end =
        chain_.append(frames, chain_.link_of(last.recipe), std::span(chain).subspan(next), space);
    // Only a root shows that the chain has not gone astray.
    if (end != WalkEnd::kRoot || std::ranges::count(frames, FrameChain::kGap) != 0 ||
        walk.frame_count + frames.size() > user_frames_.size())
        return walk;
    std::ranges::copy(frames, &user_frames_[walk.frame_count - 1]);
    return {walk.frame_count - 1 + frames.size(), WalkEnd::kRoot};
}

// Clang instantiates a template that a generic lambda calls only if it is defined by then.
tracking::RawStack SampleUnwinder::unwind(const perf::Sample& sample,
                                          tracking::Tracker::Process& process, UserState* state) {
    read_kernel_frames(sample);
    auto time = static_cast<Nanoseconds>(sample.time);
    bool is_trusted = time >= process.trusted_from;
    const tracking::AddressSpace& space = process.space_at(time);
    tracking::RawStack stack = unwind::with_arch(cpu_, [&](auto arch) -> tracking::RawStack {
        if (sample.user_registers.abi == PERF_SAMPLE_REGS_ABI_NONE) return {};
        if (!is_trusted && space.empty()) return frames_of({1, WalkEnd::kMappingsLost});
        return read_user_frames(arch, sample, state, process, space);
    });
    return {kernel_frames_, stack.user, process.cause_at(time, stack.end),
            is_trusted || space.empty() ? nullptr : &space};
}

}  // namespace sonde::decoders
