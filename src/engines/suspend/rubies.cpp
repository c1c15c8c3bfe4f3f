#include "engines/suspend/rubies.hpp"

#include "os/clock.hpp"
#include "tracking/system.hpp"

namespace sonde::engines::suspend {
namespace {

constexpr Nanoseconds kLongestStart = 3 * kSecond;
/// A process that ends after fewer tries may just have been starting.
constexpr int kTellingFailures = 20;

std::string warning_for(const tracking::Tracker::Process& process, std::string_view cause) {
    return format("no Ruby frames for {}: {}", process.event.name, cause);
}

}  // namespace

void Rubies::warn(const std::string& text) {
    if (warnings_.insert(text).second) tracker_.sink().write(journal::NoteEvent{text});
}

const tracking::Mapping* Rubies::find_in(const tracking::Tracker::Process& process) {
    if (options_.mode == ruby::Mode::kOff) return nullptr;
    constexpr size_t kMostKept = 1 << 14;
    if (binaries_.size() >= kMostKept) binaries_.clear();
    for (const tracking::Mapping& mapping : process.space.mappings()) {
        auto [entry, added] = binaries_.try_emplace(mapping.module->description.id);
        if (added) entry->second = ruby::Binary::of(mapping.module);
        if (!entry->second) continue;
        auto layout = options_.forced != nullptr ? options_.forced
                                                 : ruby::layout_for(entry->second->version());
        if (!layout) {
            warn(warning_for(process,
                             layout.error().message + ". --force-version tries another's layout"));
            return nullptr;
        }
        entry->second->image().layout = *layout;
        return &mapping;
    }
    return nullptr;
}

void Rubies::update(debugger::ThreadId id, bool is_last_try) {
    const tracking::Tracker::Process* process = tracker_.find(id.pid);
    if (process == nullptr) return;
    Known& known = known_[id.pid];
    if (!known.ruby.binary &&
        std::exchange(known.space_version, process->space.version()) != process->space.version()) {
        if (const tracking::Mapping* mapping = find_in(*process)) {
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
    // A VM starts within a few milliseconds, or far later from a cold disk. So the part of a
    // process's life that goes without Ruby frames is bounded, as is the cost of trying.
    Nanoseconds now = monotonic_now();
    if (known.failures++ == 0) known.first_try = now;
    Nanoseconds tried_for = now - known.first_try;
    known.next_try = now + std::clamp(tried_for / 8, 5 * kMillisecond, kSecond);
    known.warning = warning_for(*process, vm.error().message);
    if (tried_for > kLongestStart || is_last_try) warn(known.warning);
}

RubyProcess* Rubies::of(uint32_t pid) {
    auto found = known_.find(pid);
    return found != known_.end() && found->second.ruby.vm ? &found->second.ruby : nullptr;
}

uint32_t Rubies::thread_for(tracking::Moment moment, const ruby::Vm::Stack& stack) {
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
        occupant = {stack.thread, tracking::thread_name(moment.pid, moment.tid), stack.has_begun};
        if (!occupant.name.empty()) tracker_.rename(moment, occupant.name);
    }
    if (!stack.thread_name.empty()) tracker_.rename(moment, occupant.name = stack.thread_name);
    return moment.tid;
}

void Rubies::forget(debugger::ThreadId id) {
    auto found = known_.find(id.pid);
    if (found == known_.end()) return;
    found->second.last_on.erase(id.tid);
    if (found->second.ruby.vm) found->second.ruby.vm->threads().forget(id.tid);
}

void Rubies::forget_process(uint32_t pid, Nanoseconds time) {
    auto known = known_.extract(pid);
    if (!known) return;
    if (!known.mapped().ruby.vm && known.mapped().failures >= kTellingFailures)
        warn(known.mapped().warning);
    for (const auto& [address, thread] : known.mapped().lightweights)
        tracker_.exit({pid, thread.tid, time});
}

}  // namespace sonde::engines::suspend
