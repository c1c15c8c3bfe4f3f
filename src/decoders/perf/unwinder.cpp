#include "decoders/perf/unwinder.hpp"

#include "decoders/perf/registers.hpp"

namespace sonde::decoders {

using journal::WalkEnd;

tracking::RawStack SampleUnwinder::unwind(const perf::Sample& sample,
                                          tracking::Tracker::Process& process) {
    read_kernel_frames(sample);
    bool is_trusted = static_cast<Nanoseconds>(sample.time) >= process.trusted_from;
    unwind::Walk walk = unwind::with_arch(
        cpu_, [&](auto arch) { return read_user_frames(arch, sample, process, is_trusted); });
    if (!is_trusted && walk.end != WalkEnd::kRoot) walk.end = WalkEnd::kMappingsLost;
    return {kernel_frames_, std::span(user_frames_).first(walk.frame_count), walk.end,
            is_trusted || process.lasting.empty() ? nullptr : &process.lasting};
}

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
unwind::Walk SampleUnwinder::read_user_frames(Arch arch, const perf::Sample& sample,
                                              tracking::Tracker::Process& process,
                                              bool is_trusted) {
    if (sample.user_registers.abi == PERF_SAMPLE_REGS_ABI_NONE) return {};
    if (!is_trusted && process.lasting.empty()) return {1, WalkEnd::kMappingsLost};
    unwind::Registers registers = read_registers(arch, sample.user_registers);
    // Until exec finishes, the registers are the old program's and the mappings the new one's.
    process.started = process.started || !sample.in_kernel ||
                      (sample.user_stack.size() != 0 &&
                       process.space.mapping_at(registers.instruction) != nullptr);
    if (!process.started) return {};
    if (sample.user_registers.abi != PERF_SAMPLE_REGS_ABI_64) {
        user_frames_[0] = registers.instruction;
        return {1, WalkEnd::kUnsupportedCpu};
    }
    unwind::StackCopy stack(registers.get(Arch::kRoles.stack_pointer).value_or(0),
                            sample.user_stack.first, sample.user_stack.second);
    return unwind::walk<Arch>(registers, stack, is_trusted ? process.space : process.lasting,
                              *cache_, user_frames_);
}

}  // namespace sonde::decoders
