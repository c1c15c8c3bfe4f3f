#include "sampling/process_runtimes.hpp"

#include "tracking/system.hpp"

namespace sonde::sampling {
namespace {

constexpr Nanoseconds kLongestStart = 3 * kSecond;
/// A process that ends after fewer tries may just have been starting.
constexpr int kFailuresBeforeWarning = 20;

std::string warning_for(const tracking::Tracker::Process& process,
                        const runtimes::RuntimeKind& kind, const Error& cause) {
    return format("no {} frames for {}: {}", kind.language, process.event.name, cause.message);
}

}  // namespace

void ProcessRuntimes::warn(const std::string& text) {
    if (warnings_.insert(text).second) tracker_.sink().write(journal::NoteEvent{text});
}

ProcessRuntimes::Verdict ProcessRuntimes::examine(const tracking::Module& module) const {
    for (const runtimes::RuntimeKind& kind : kinds_) {
        if (auto binary = kind.detect(module); !binary || *binary) return {&kind, binary};
    }
    return {};
}

std::optional<ProcessRuntimes::Detected> ProcessRuntimes::detect(
    const tracking::Tracker::Process& process) {
    if (kinds_.empty()) return std::nullopt;
    constexpr size_t kMostKept = 1 << 14;
    if (verdicts_.size() >= kMostKept) verdicts_.clear();
    for (const tracking::Mapping& mapping : process.space.mappings()) {
        auto [entry, added] = verdicts_.try_emplace(mapping.module->description.id);
        if (added) entry->second = examine(*mapping.module);
        const auto& [kind, binary] = entry->second;
        if (kind == nullptr) continue;
        if (binary) return Detected{kind, *binary, entry->first, mapping.bias};
        warn(warning_for(process, *kind, binary.error()));
        break;
    }
    return std::nullopt;
}

void ProcessRuntimes::update(os::ThreadId id, bool is_last_try) {
    const tracking::Tracker::Process* process = tracker_.find(id.pid);
    if (process == nullptr) return;
    Known& known = known_[id.pid];
    if (!known.detected &&
        std::exchange(known.space_version, process->space.version()) != process->space.version())
        known.detected = detect(*process);
    if (!known.detected || known.attached.runtime ||
        (!is_last_try && clock_.now() < known.next_try))
        return;
    ThreadMemory memory(memory_, id);
    auto runtime = known.detected->binary->attach(memory, known.detected->bias);
    if (runtime) {
        known.attached = {*std::move(runtime), known.detected->module};
        return;
    }
    // A runtime starts within a few milliseconds, or far later from a cold disk. Backing off in
    // proportion to the time tried bounds both the cost of retries and the share of the process's
    // life that lacks the runtime's frames.
    Nanoseconds now = clock_.now();
    if (known.failures++ == 0) known.first_try = now;
    Nanoseconds tried_for = now - known.first_try;
    known.next_try = now + std::clamp(tried_for / 8, 5 * kMillisecond, kSecond);
    known.warning = warning_for(*process, *known.detected->kind, runtime.error());
    if (tried_for > kLongestStart || is_last_try) warn(known.warning);
}

AttachedRuntime* ProcessRuntimes::of(uint32_t pid) {
    auto found = known_.find(pid);
    return found != known_.end() && found->second.attached.runtime ? &found->second.attached
                                                                   : nullptr;
}

uint32_t ProcessRuntimes::tid_for(tracking::Moment moment, const runtimes::LogicalThread& logical) {
    Known& known = known_.at(moment.pid);
    if (logical.is_lightweight) {
        Lightweight& thread = known.lightweights[logical.id];
        // A new name most likely means that a new thread has reused an old thread's address.
        if (thread.tid != 0 && thread.name != logical.name)
            tracker_.exit({moment.pid, std::exchange(thread.tid, 0), moment.time});
        if (thread.tid != 0) return thread.tid;
        thread = {next_made_up_id_++, logical.name};
        tracker_.rename(
            {moment.pid, thread.tid, moment.time},
            thread.name.empty() ? known.detected->kind->language + " thread" : thread.name);
        return thread.tid;
    }
    Occupant& occupant = known.occupants[moment.tid];
    if (occupant.thread != logical.id) {
        // A runtime may keep a native thread for its next logical thread, and rename it.
        if (occupant.thread != 0) {
            tracker_.rename(moment, occupant.name);
            tracker_.fork(moment, moment.pid, moment.tid);
        }
        occupant = {.thread = logical.id};
    }
    if (!occupant.has_begun) {
        occupant = {logical.id, tracking::thread_name(moment.pid, moment.tid), logical.has_begun};
        if (!occupant.name.empty()) tracker_.rename(moment, occupant.name);
    }
    if (!logical.name.empty()) tracker_.rename(moment, occupant.name = logical.name);
    return moment.tid;
}

void ProcessRuntimes::forget(os::ThreadId id) {
    auto found = known_.find(id.pid);
    if (found == known_.end()) return;
    found->second.occupants.erase(id.tid);
    if (found->second.attached.runtime) found->second.attached.runtime->forget_thread(id.tid);
}

void ProcessRuntimes::forget_process(uint32_t pid, Nanoseconds time) {
    auto known = known_.extract(pid);
    if (!known) return;
    if (!known.mapped().attached.runtime && known.mapped().failures >= kFailuresBeforeWarning)
        warn(known.mapped().warning);
    for (const auto& [address, thread] : known.mapped().lightweights)
        tracker_.exit({pid, thread.tid, time});
}

}  // namespace sonde::sampling
