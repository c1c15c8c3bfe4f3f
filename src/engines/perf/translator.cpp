#include "engines/perf/translator.hpp"

#include "engines/perf/registers.hpp"

namespace sonde::engines {

using journal::WalkEnd;

void PerfTranslator::sample(const perf::Sample& sample, tracking::Weight weight, uint32_t cpu,
                            std::string_view labels) {
    tracking::Moment moment{sample.pid, sample.tid, static_cast<Nanoseconds>(sample.time)};
    tracking::Tracker::Process& process = tracker_.process_for_sample(moment);
    tracker_.sample(process, moment, unwind(sample, process), weight, cpu, labels);
}

tracking::RawStack PerfTranslator::unwind(const perf::Sample& sample,
                                          tracking::Tracker::Process& process) {
    read_kernel_frames(sample);
    bool is_trusted = static_cast<Nanoseconds>(sample.time) >= process.trusted_from;
    unwind::Walk walk = unwind::with_arch(
        cpu_, [&](auto arch) { return read_user_frames(arch, sample, process, is_trusted); });
    if (!is_trusted && walk.end != WalkEnd::kRoot) walk.end = WalkEnd::kMappingsLost;
    return {kernel_frames_, std::span(user_frames_).first(walk.frame_count), walk.end,
            is_trusted || process.lasting.empty() ? nullptr : &process.lasting};
}

void PerfTranslator::read_kernel_frames(const perf::Sample& sample) {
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
unwind::Walk PerfTranslator::read_user_frames(Arch arch, const perf::Sample& sample,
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

void PerfTranslator::change(const perf::Decoded& record, Nanoseconds time) {
    if (const auto* mapping = std::get_if<perf::Mapping>(&record)) {
        std::string path = mapping->path.text();
        if (!mapping->executable && !tracking::is_side_file(path)) return;
        Buffer build_id(mapping->build_id.first.begin(), mapping->build_id.first.end());
        build_id.insert(build_id.end(), mapping->build_id.second.begin(),
                        mapping->build_id.second.end());
        tracker_.map({mapping->pid, mapping->start, mapping->size, FileOffset{mapping->file_offset},
                      std::move(path), std::move(build_id), mapping->inode, 0, mapping->major,
                      mapping->minor, mapping->inode_generation},
                     time, mapping->tid);
    } else if (const auto* name = std::get_if<perf::Name>(&record)) {
        tracking::Moment moment{name->pid, name->tid, time};
        if (name->by_exec) {
            tracker_.exec(moment, name->name.text());
        } else {
            tracker_.rename(moment, name->name.text());
        }
    } else if (const auto* fork = std::get_if<perf::Fork>(&record)) {
        tracker_.fork({fork->pid, fork->tid, time}, fork->parent_pid, fork->parent_tid);
    } else if (const auto* exit = std::get_if<perf::Exit>(&record)) {
        tracker_.exit({exit->pid, exit->tid, time});
    }
}

}  // namespace sonde::engines
