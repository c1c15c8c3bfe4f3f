#include "journal/merge.hpp"

namespace sonde::journal {
namespace {

Index renumbered(const std::vector<Index>& rows, Index row) {
    return row < rows.size() ? rows[row] : kNone;
}

template <class... Kinds>
bool is_any_of(const Event& event) {
    return (std::holds_alternative<Kinds>(event) || ...);
}

}  // namespace

void Merge::Source::write(const Event& event) {
    if (is_catching_up_ &&
        is_any_of<SampleEvent, ThreadUsageEvent, MarkerEvent, LossEvent, HeapSizeEvent>(event))
        return;
    std::visit([this](const auto& typed) { add(typed); }, event);
}

void Merge::Source::end() {
    auto end_all = [&](auto& declared) {
        for (auto& [id, event] : declared) {
            event.end = std::max(event.start, last_time_);
            merge_.sink_.write(event);
        }
        declared.clear();
    };
    end_all(threads_);
    end_all(processes_);
}

void Merge::Source::add(const RecordingEvent& /*event*/) {
    frames_.clear();
    stacks_.clear();
    labels_ = {0};
}

void Merge::Source::add(ProcessEvent event) {
    auto [entry, added] = processes_.try_emplace(event.id);
    event.id = added ? merge_.process_count_++ : entry->second.id;
    event.forked_from = kNone;
    event.start = std::max(event.start, merge_.start_);
    merge_.sink_.write(entry->second = std::move(event));
}

void Merge::Source::add(ThreadEvent event) {
    auto process = processes_.find(event.process);
    if (process == processes_.end()) return;
    auto [entry, added] = threads_.try_emplace(event.id);
    event.id = added ? merge_.thread_count_++ : entry->second.id;
    event.process = process->second.id;
    merge_.sink_.write(entry->second = std::move(event));
    if (entry->second.end != 0) threads_.erase(entry);
}

void Merge::Source::add(ModuleEvent event) {
    Index known = merge_.module_keys_.size();
    event.id = modules_[uint32_t{event.id}] = merge_.module_keys_.intern(module_key(event));
    if (event.id == known) merge_.sink_.write(event);
}

void Merge::Source::add(FrameEvent event) {
    if (event.kind == FrameKind::kCode) {
        auto module = modules_.find(event.module);
        event = module != modules_.end() ? FrameEvent{event.kind, module->second, event.value}
                                         : FrameEvent{FrameKind::kUnknown};
    }
    if (is_script(event.kind)) event = {FrameKind::kUnknown};
    frames_.push_back(merge_.frame_count_++);
    merge_.sink_.write(event);
}

void Merge::Source::add(StackEvent event) {
    StackEvent stack{renumbered(stacks_, event.parent), renumbered(frames_, event.frame)};
    bool is_whole = stack.frame != kNone && (stack.parent == kNone) == (event.parent == kNone);
    stacks_.push_back(is_whole ? merge_.stack_count_++ : kNone);
    if (is_whole) merge_.sink_.write(stack);
}

template <class OfProcess>
    requires requires(OfProcess event) { event.process; }
void Merge::Source::add(OfProcess event) {
    auto process = processes_.find(event.process);
    if (process == processes_.end()) return;
    event.process = process->second.id;
    merge_.sink_.write(event);
}

template <class WithStack>
void Merge::Source::add_with_stack(WithStack event) {
    auto thread = threads_.find(event.thread);
    event.stack = renumbered(stacks_, event.stack);
    event.labels = renumbered(labels_, event.labels);
    if (thread == threads_.end() || event.stack == kNone || event.labels == kNone) return;
    event.thread = thread->second.id;
    last_time_ = std::max(last_time_, event.time);
    merge_.sink_.write(event);
}

void Merge::Source::add(AllocationEvent event) {
    if (is_catching_up_) event.bytes = event.objects = 0;
    add_with_stack(event);
}

template <class OfThread>
void Merge::Source::add_to_thread(OfThread event) {
    auto thread = threads_.find(event.thread);
    event.labels = renumbered(labels_, event.labels);
    if (thread == threads_.end() || event.labels == kNone) return;
    event.thread = thread->second.id;
    merge_.sink_.write(std::move(event));
}

void Merge::Source::add(const LabelsEvent& event) {
    labels_.push_back(++merge_.labels_count_);
    merge_.sink_.write(event);
}

void Merge::Source::add(const UsageEvent& event) {
    constexpr Nanoseconds kMostCpuTime = Nanoseconds{1} << 56;
    cpu_time_ = std::clamp<Nanoseconds>(event.cpu, 0, kMostCpuTime);
    last_time_ = std::max(last_time_, event.time);
}

}  // namespace sonde::journal
