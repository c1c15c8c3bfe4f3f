#include "engines/suspend/rubies.hpp"

#include "base/clock.hpp"
#include "trace/system.hpp"

namespace sonde::engines::suspend {

void Rubies::warn(const trace::Tracker::Process& process, std::string_view cause) {
    std::string text = format("no Ruby frames for {}: {}", process.event.name, cause);
    if (warnings_.insert(text).second) tracker_.sink().write(trace::NoteEvent{std::move(text)});
}

const trace::Mapping* Rubies::find_in(const trace::Tracker::Process& process) {
    if (options_.mode == ruby::Mode::kOff) return nullptr;
    constexpr size_t kMostKept = 1 << 14;
    if (binaries_.size() >= kMostKept) binaries_.clear();
    for (const trace::Mapping& mapping : process.space.mappings()) {
        auto [entry, added] = binaries_.try_emplace(mapping.module->description.id);
        if (added) entry->second = ruby::Binary::of(mapping.module);
        if (!entry->second) continue;
        auto layout = options_.forced != nullptr ? options_.forced
                                                 : ruby::layout_for(entry->second->version());
        if (!layout) {
            warn(process, layout.error().message + ". --force-version tries another's layout");
            return nullptr;
        }
        entry->second->image().layout = *layout;
        return &mapping;
    }
    return nullptr;
}

void Rubies::update(ThreadId id, bool is_last_try) {
    const trace::Tracker::Process* process = tracker_.find(id.pid);
    if (process == nullptr) return;
    Known& known = known_[id.pid];
    if (!known.ruby.binary &&
        std::exchange(known.space_version, process->space.version()) != process->space.version()) {
        if (const trace::Mapping* mapping = find_in(*process)) {
            known.ruby = {binaries_.at(mapping->module->description.id), nullptr, options_.mode};
            known.bias = mapping->bias;
        }
    }
    if (!known.ruby.binary || known.ruby.vm || (!is_last_try && monotonic_now() < known.next_try))
        return;
    ThreadMemory memory(debugger_, id);
    ruby::Image& image = known.ruby.binary->image();
    image.bias = known.bias;
    auto vm = ruby::Vm::attach(memory, image);
    if (vm) {
        known.ruby.vm = *std::move(vm);
        return;
    }
    // A VM starts within a few milliseconds of CPU time, and only that leads here.
    constexpr int kPatience = 20;
    bool is_late = ++known.failures >= kPatience;
    known.next_try = monotonic_now() + (is_late ? kSecond : 5 * kMillisecond);
    if (is_late || is_last_try) warn(*process, vm.error().message);
}

RubyProcess* Rubies::of(uint32_t pid) {
    auto found = known_.find(pid);
    return found != known_.end() && found->second.ruby.vm ? &found->second.ruby : nullptr;
}

uint32_t Rubies::thread_for(trace::Moment moment, const ruby::Vm::Stack& stack) {
    Known& known = known_.at(moment.pid);
    if (stack.is_lightweight) {
        Lightweight& thread = known.lightweights[stack.thread];
        // A new name most likely means a new thread in an old one's memory.
        if (thread.tid != 0 && thread.name != stack.thread_name)
            tracker_.exit({moment.pid, std::exchange(thread.tid, 0), moment.time});
        if (thread.tid != 0) return thread.tid;
        thread = {next_made_up_id_++, stack.thread_name};
        tracker_.rename({moment.pid, thread.tid, moment.time},
                        thread.name.empty() ? "Ruby thread" : thread.name);
        return thread.tid;
    }
    Occupant& occupant = known.last_on[moment.tid];
    if (occupant.thread != stack.thread) {
        // Some versions keep a native thread for the next Ruby thread, and rename it.
        if (occupant.thread != 0) {
            tracker_.rename(moment, occupant.name);
            tracker_.fork(moment, moment.pid, moment.tid);
        }
        occupant = {.thread = stack.thread};
    }
    if (!occupant.has_begun) {
        occupant = {stack.thread, trace::thread_name(moment.pid, moment.tid), stack.has_begun};
        if (!occupant.name.empty()) tracker_.rename(moment, occupant.name);
    }
    if (!stack.thread_name.empty()) tracker_.rename(moment, occupant.name = stack.thread_name);
    return moment.tid;
}

void Rubies::forget(ThreadId id) {
    auto found = known_.find(id.pid);
    if (found == known_.end()) return;
    found->second.last_on.erase(id.tid);
    if (found->second.ruby.vm) found->second.ruby.vm->threads().forget(id.tid);
}

void Rubies::forget_process(uint32_t pid, Nanoseconds time) {
    auto known = known_.extract(pid);
    if (!known) return;
    for (const auto& [address, thread] : known.mapped().lightweights)
        tracker_.exit({pid, thread.tid, time});
}

}  // namespace sonde::engines::suspend
