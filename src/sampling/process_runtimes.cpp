#include "sampling/process_runtimes.hpp"

#include "tracking/system.hpp"
#include "unwind/arch.hpp"

namespace sonde::sampling {
namespace {

constexpr Nanoseconds kLongestStart = 3 * kSecond;
/// A process that ends after fewer tries may just have been starting.
constexpr int kFailuresBeforeWarning = 25;

std::string warning_for(const tracking::Tracker::Process& process,
                        const runtimes::RuntimeKind& kind, const Error& cause) {
    return format("no {} frames for {}: {}", kind.language, process.event.name, cause.message);
}

}  // namespace

runtimes::NativeThread AttachedRuntime::describe(os::MemoryReader& reader, os::ThreadId id,
                                                 const unwind::Registers& registers,
                                                 bool is_waiting) {
    // x0, or rdi.
    constexpr uint8_t kFirstArgument = unwind::kNativeCpu == journal::Cpu::kArm64 ? 0 : 5;
    uint32_t& own_tid = own_tids[id.tid];
    if (own_tid == 0) own_tid = reader.own_tid(id);
    return {.tid = id.tid,
            .stack_pointer = registers.get(unwind::NativeArch::kRoles.stack_pointer).value_or(0),
            .is_waiting = is_waiting,
            .own_tid = own_tid,
            .wait_argument = registers.get(kFirstArgument).value_or(0)};
}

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
    const tracking::Tracker::Process& process, const tracking::AddressSpace& space) {
    if (kinds_.empty()) return std::nullopt;
    constexpr size_t kMostKept = 1 << 14;
    if (verdicts_.size() >= kMostKept) verdicts_.clear();
    for (const tracking::Mapping& mapping : space.mappings()) {
        auto [entry, added] = verdicts_.try_emplace(mapping.module->description.id);
        if (added) entry->second = examine(*mapping.module);
        const auto& [kind, binary] = entry->second;
        if (kind == nullptr) continue;
        if (binary) return Detected{kind, *binary, mapping.bias};
        warn(warning_for(process, *kind, binary.error()));
        break;
    }
    return std::nullopt;
}

bool ProcessRuntimes::has_started(const Detected& detected, uint32_t pid) {
    ThreadMemory memory(memory_, {pid, pid});
    return detected.binary->has_started(memory, detected.bias);
}

// A runtime starts within a few milliseconds, or far later from a cold disk. Backing off in
// proportion to the time tried bounds both the cost of retries and the share of the process's life
// that lacks the runtime's frames.
Nanoseconds ProcessRuntimes::next_try_after(Nanoseconds first_try) const {
    Nanoseconds now = clock_.now();
    return now + std::clamp((now - first_try) / 8, 2 * kMillisecond, kSecond);
}

Nanoseconds ProcessRuntimes::update(os::ThreadId id, bool is_last_try,
                                    const tracking::AddressSpace* space) {
    constexpr Nanoseconds kNever = tracking::Tracker::kNever;
    const tracking::Tracker::Process* process = tracker_.find(id.pid);
    if (process == nullptr) return kNever;
    if (space == nullptr) space = &process->space;
    Known& known = known_[id.pid];
    if (!known.detected && std::exchange(known.space_version, space->version()) != space->version())
        known.detected = detect(*process, *space);
    if (!known.detected || known.attached.runtime) return kNever;
    if (!is_last_try && clock_.now() < known.next_try) return known.next_try;
    if (known.first_try == 0) known.first_try = clock_.now();
    // This check is cheap, so it is made at every call.
    if (!has_started(*known.detected, id.pid)) return next_try_after(known.first_try);
    if (known.failures == 0) known.first_try = clock_.now();
    ThreadMemory memory(memory_, id);
    auto runtime = known.detected->binary->attach(memory, known.detected->bias);
    if (runtime) {
        known.attached = {*std::move(runtime), known.detected->bias};
        return kNever;
    }
    known.failures++;
    known.warning = warning_for(*process, *known.detected->kind, runtime.error());
    if (clock_.now() - known.first_try > kLongestStart || is_last_try) warn(known.warning);
    return known.next_try = next_try_after(known.first_try);
}

const ProcessRuntimes::Detected* ProcessRuntimes::detected(uint32_t pid) const {
    auto found = known_.find(pid);
    return found != known_.end() && found->second.detected ? &*found->second.detected : nullptr;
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
    if (!logical.name.empty()) tracker_.set_runtime_name(moment, logical.name);
    return moment.tid;
}

void ProcessRuntimes::forget(os::ThreadId id) {
    auto found = known_.find(id.pid);
    if (found == known_.end()) return;
    found->second.occupants.erase(id.tid);
    found->second.attached.own_tids.erase(id.tid);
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
