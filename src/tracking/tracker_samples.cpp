// The part of Tracker that writes what threads have done: samples, waits, markers and allocations.
#include <algorithm>

#include "journal/labels.hpp"
#include "tracking/tracker.hpp"

namespace sonde::tracking {

journal::FrameEvent Tracker::frame_in(Module& module, uint64_t address) {
    if (module.declared_in != segment_) {
        module.declared_in = segment_;
        sink_.write(module.description);
    }
    return {journal::FrameKind::kCode, module.description.id, address};
}

journal::FrameEvent Tracker::script_frame(const MixedFrame& frame) {
    Script& script = *frame.script;
    if (script.declared_in == 0) script.description.id = next_script_++;
    if (std::exchange(script.declared_in, segment_) != segment_) sink_.write(script.description);
    return {frame.is_approximate ? journal::FrameKind::kJitScript : journal::FrameKind::kScript,
            script.description.id, frame.line};
}

Index Tracker::intern_labels(std::string_view own) {
    if (own.empty() && common_labels_.empty()) return 0;
    Index known = labels_.size();
    Index index = labels_.intern(own);
    if (index == known) {
        label_bytes_ += own.size();
        std::vector<journal::Label> labels = journal::split_labels(own);
        journal::LabelsEvent event{std::string(own)};
        for (journal::Label common : journal::split_labels(common_labels_)) {
            if (std::ranges::count(labels, common.key, &journal::Label::key) == 0)
                journal::append_label(event.labels, common);
        }
        sink_.write(event);
    }
    return index + 1;
}

void Tracker::write_usage(Moment moment, journal::ThreadUsageEvent usage) {
    begin_segment_if_full();
    Process& process = process_of(moment);
    usage.thread = thread_of(process, moment).id;
    usage.time = moment.time;
    usage.labels = intern_labels(process.labels);
    sink_.write(usage);
}

void Tracker::add_unsampled(Moment moment, Nanoseconds cpu, journal::WalkEnd cause) {
    if (cpu > 0) write_usage(moment, {.cpu = cpu, .cause = cause});
}

void Tracker::add_balance(Moment moment, Nanoseconds cpu, journal::WalkEnd cause,
                          journal::UsageKind kind) {
    if (cpu != 0) write_usage(moment, {.cpu = cpu, .cause = cause, .kind = kind});
}

std::optional<Tracker::EndedThread> Tracker::remember(Moment exit) {
    const Process* process = find(exit.pid);
    if (process == nullptr || !process->threads.contains(exit.tid)) return std::nullopt;
    EndedThread ended{process->event, process->threads.at(exit.tid), process->labels, segment_};
    ended.process.end = ended.thread.end = exit.time;
    // Its JIT code has been inherited already.
    ended.process.forked_from = kNone;
    return ended;
}

void Tracker::add_late_balance(EndedThread& ended, Nanoseconds cpu, journal::WalkEnd cause) {
    if (cpu <= 0) return;
    begin_segment_if_full();
    ended.thread.end += cpu;
    if (std::exchange(ended.segment, segment_) != segment_) sink_.write(ended.process);
    sink_.write(ended.thread);
    sink_.write(journal::ThreadUsageEvent{ended.thread.id, ended.thread.end, cpu, cause,
                                          intern_labels(ended.labels),
                                          journal::UsageKind::kThreadBalance});
}

void Tracker::mark(Moment moment, journal::MarkerEvent marker, std::string_view labels) {
    begin_segment_if_full();
    Process& process = process_of(moment);
    auto ended =
        process.threads.contains(moment.tid)
            ? ended_threads_.rend()
            : std::find_if(ended_threads_.rbegin(), ended_threads_.rend(), [&](const auto& thread) {
                  return thread.tid == moment.tid && thread.process == process.event.id &&
                         moment.time <= thread.end;
              });
    // The segment may have begun since the thread ended.
    if (ended != ended_threads_.rend()) sink_.write(*ended);
    marker.thread = ended != ended_threads_.rend() ? ended->id : thread_of(process, moment).id;
    marker.labels = intern_labels(labels);
    sink_.write(std::move(marker));
}

void Tracker::allocate(Moment moment, std::string_view thread_name,
                       journal::AllocationEvent allocation,
                       const std::function<void(std::vector<journal::FrameEvent>&)>& name_frames,
                       std::string_view labels) {
    begin_segment_if_full();
    Process& process = process_of(moment);
    if (!process.threads.contains(moment.tid))
        begin_thread(
            process, moment,
            thread_name.empty() ? name_of(moment.pid, moment.tid) : std::string(thread_name));
    frames_.clear();
    name_frames(frames_);
    allocation.thread = process.threads.at(moment.tid).id;
    allocation.stack = stacks_.intern(frames_, sink_);
    allocation.labels = intern_labels(labels);
    sink_.write(allocation);
}

Index Tracker::intern_stack(Process& process, Nanoseconds time, const RawStack& stack) {
    const AddressSpace& space = stack.space != nullptr ? *stack.space : process.space;
    bool trusted = stack.space != nullptr || stack.user.empty() || time >= process.trusted_from;
    journal::WalkEnd end = trusted ? stack.end : journal::WalkEnd::kMappingsLost;
    frames_.clear();
    if (end != journal::WalkEnd::kRoot)
        frames_.push_back({.kind = journal::FrameKind::kCut, .value = raw(end)});
    const Mapping* mapping = nullptr;
    auto native_frame = [&](Address address) {
        if (trusted &&
            (mapping == nullptr || address < mapping->start || address >= mapping->end)) {
            mapping = space.mapping_at(address);
        }
        if (mapping == nullptr) return journal::FrameEvent{.kind = journal::FrameKind::kUnknown};
        const Mapping* original =
            mapping->is_anonymous() && modules_.is_live()
                ? process.copied_functions.find(process.event.pid, space, address, time,
                                                next_search_for_copies_)
                : nullptr;
        const Mapping& named = original != nullptr ? *original : *mapping;
        return frame_in(*named.module, address - named.bias);
    };
    for (size_t i = stack.mixed.empty() ? stack.user.size() : 0; i-- > 0;)
        frames_.push_back(native_frame(stack.user[i]));
    for (const MixedFrame& frame : stack.mixed)
        frames_.push_back(frame.script ? script_frame(frame) : native_frame(frame.address));
    for (size_t i = stack.kernel.size(); i-- > 0;) {
        Address address = stack.kernel[i];
        const Mapping* driver =
            stack.kernel_space != nullptr ? stack.kernel_space->mapping_at(address) : nullptr;
        frames_.push_back(driver != nullptr ? frame_in(*driver->module, address - driver->bias)
                          : stack.kernel_space != nullptr
                              ? journal::FrameEvent{.kind = journal::FrameKind::kUnknown}
                              : frame_in(modules_.kernel(), address));
    }
    if (frames_.empty()) frames_.push_back({.kind = journal::FrameKind::kUnknown});
    if (stack.is_in_kernel)
        frames_.push_back(
            {.kind = journal::FrameKind::kCut, .value = raw(journal::WalkEnd::kInKernel)});
    return stacks_.intern(frames_, sink_);
}

void Tracker::sample(Process& process, Moment moment, const RawStack& stack, Weight weight,
                     uint32_t cpu, std::string_view labels) {
    using journal::WaitKind;
    begin_segment_if_full();
    uint32_t thread = thread_of(process, moment).id;
    journal::SampleEvent event{thread,
                               moment.time,
                               intern_stack(process, moment.time, stack),
                               weight.cpu,
                               cpu,
                               intern_labels(labels.empty() ? process.labels : labels),
                               weight.waited,
                               weight.counter,
                               weight.count};
    bool is_cut = frames_[0].kind == journal::FrameKind::kCut;
    cut_count_ += is_cut ? 1 : 0;
    if (recording_.explains_waits) {
        event.wait_kind =
            weight.cpu != 0 && weight.waited != 0 ? WaitKind::kReady : weight.wait_kind;
        event.global_lock = stack.global_lock;
        event.span = weight.span;
        if (event.wait_kind == WaitKind::kReady &&
            throttles_.was_throttled(process.event.pid,
                                     weight.span != 0 ? weight.span : weight.waited, moment.time,
                                     weight.goes_on))
            event.wait_kind = WaitKind::kThrottled;
    }
    sink_.write(event);
}

void Tracker::blame(Moment moment, const RawStack& stack, journal::WaitKind kind,
                    std::span<const Blame> parts, double scale) {
    Process* process = find(moment.pid);
    // The samples themselves tell who holds an interpreter's lock.
    if (parts.empty() || process == nullptr || !recording_.explains_waits ||
        stack.global_lock == journal::GlobalLock::kAwaited)
        return;
    begin_segment_if_full();
    uint32_t thread = thread_of(*process, moment).id;
    Index interned = intern_stack(*process, moment.time, stack);
    for (const Blame& part : parts) {
        // An earlier period's file does not have the samples to charge its part to.
        Nanoseconds start = std::max(part.start, recording_.start);
        auto weight = static_cast<Nanoseconds>(scale * static_cast<double>(part.end - start));
        journal::BlockEvent event{thread, interned, kind, start, part.end, weight, part.culprit};
        if (part.held_until != 0) {
            event.end = part.held_until;
            event.start = std::min(std::max(part.held_from, recording_.start), event.end);
            event.is_glimpse = event.end - event.start < 2 * recording_.interval;
        }
        if (weight > 0) sink_.write(event);
    }
}

}  // namespace sonde::tracking
