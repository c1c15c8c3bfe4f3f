#include "debugger/mach_debugger.hpp"

#include <algorithm>
#include <cerrno>

#include "os/clock.hpp"
#include "os/environment.hpp"
#include "tracking/mach_images.hpp"

namespace sonde::debugger {

MachDebugger::~MachDebugger() {
    if (stop_) resume(*stop_);
    for (const auto& [pid, process] : processes_) {
        for (Port thread : process.known) system_.release(thread);
        if (process.task) system_.release(*process.task);
    }
}

MachDebugger::Thread* MachDebugger::find(ThreadId id) {
    auto found = threads_.find(id.tid);
    return found != threads_.end() && found->second.port != 0 ? &found->second : nullptr;
}

std::optional<MachDebugger::Port> MachDebugger::task_of(ThreadId id) const {
    auto found = processes_.find(id.pid);
    return found != processes_.end() ? found->second.task : std::nullopt;
}

void MachDebugger::follow(uint32_t pid, bool is_old) {
    auto status = processes_.contains(pid) ? std::nullopt : system_.status_of(pid);
    if (!status || status->state == os::TaskStatus::State::kDead) return;
    Process& process = processes_[pid] = {system_.task_of(pid), status->name, status->born, is_old};
    if (!process.task)
        warnings_.push_back(format("macOS does not let Sonde sample {} ({})", pid, status->name));
}

void MachDebugger::add_children() {
    constexpr Nanoseconds kListEvery = 100 * kMillisecond;
    if (monotonic_now() < next_listing_) return;
    next_listing_ = monotonic_now() + kListEvery;
    for (const auto& [pid, process] : processes_) {
        if (pid == own_process_id()) continue;
        for (uint32_t child : system_.children_of(pid)) {
            auto status = processes_.contains(child) ? std::nullopt : system_.status_of(child);
            if (status && status->born > started_at_) follow(child, false);
        }
    }
}

void MachDebugger::release(Port thread) {
    // Once released, the port name may be reused for another thread.
    for (auto& [tid, entry] : threads_) {
        if (entry.port == thread) entry.port = 0;
    }
    system_.release(thread);
}

bool MachDebugger::add_threads(uint32_t pid, Process& process, std::vector<Birth>& found) {
    std::vector<Port> present =
        process.task ? system_.threads_of(*process.task) : std::vector<Port>();
    bool is_first = process.known.empty();
    std::vector<Port> kept;
    for (Port thread : present) {
        kept.push_back(thread);
        if (std::ranges::binary_search(process.known, thread)) {
            system_.release(thread);
        } else if (uint32_t tid = system_.id_of(thread); tid != 0 && tid != own_tid_) {
            threads_[tid] = {thread};
            found.push_back({{pid, tid}, 0, process.is_old, is_first && thread == present[0]});
        }
    }
    std::ranges::sort(kept);
    for (Port thread : std::exchange(process.known, kept)) {
        if (!std::ranges::binary_search(kept, thread)) release(thread);
    }
    process.is_old = false;
    if (!present.empty()) return true;

    auto status = system_.status_of(pid);
    bool lives =
        status && status->born == process.born && status->state != os::TaskStatus::State::kDead;
    if (process.task) {
        system_.release(*process.task);
        process.task = lives ? system_.task_of(pid) : std::nullopt;
        process.image++;
    }
    if (lives) process.name = status->name;
    return lives;
}

std::vector<Birth> MachDebugger::births() {
    add_children();
    std::vector<Birth> found;
    for (auto entry = processes_.begin(); entry != processes_.end();) {
        auto& [pid, process] = *entry;
        uint64_t image = process.image;
        bool lives = add_threads(pid, process, found);
        // List the new task's threads at once, or an exec would look like an exit.
        if (lives && process.image != image) lives = add_threads(pid, process, found);
        entry = lives ? std::next(entry) : processes_.erase(entry);
    }
    return found;
}

void MachDebugger::forget(ThreadId id) {
    if (is_stopping(id)) resume(*stop_);
    threads_.erase(id.tid);
}

std::optional<Activity> MachDebugger::activity(ThreadId id) {
    Thread* thread = find(id);
    auto info = thread != nullptr ? system_.describe(thread->port) : std::nullopt;
    if (!info) return std::nullopt;
    if (info->state == os::TaskStatus::State::kRunning && !is_stopping(id)) thread->timeslices++;
    return Activity{info->cpu, 0, thread->timeslices};
}

std::optional<os::TaskStatus> MachDebugger::status(ThreadId id) {
    Thread* thread = find(id);
    auto info = thread != nullptr ? system_.describe(thread->port) : std::nullopt;
    if (!info) return std::nullopt;
    const Process& process = processes_.at(id.pid);
    return os::TaskStatus{.name = info->name[0] != 0 ? info->name.data() : process.name,
                          .state = info->state,
                          .image = process.image};
}

Position MachDebugger::position_of(Port thread) {
    auto registers = system_.registers_of(thread);
    return {registers.value_or(unwind::Registers()), Position::Call::kNone, registers.has_value()};
}

Result<> MachDebugger::request_stop(ThreadId id) {
    if (stop_) return Error{{}, EAGAIN};
    Thread* thread = find(id);
    if (thread == nullptr || !system_.suspend(thread->port)) return Error{{}, ESRCH};
    stop_ = Stop{id, position_of(thread->port)};
    return {};
}

void MachDebugger::resume(const Stop& stop) {
    if (Thread* thread = find(stop.id)) system_.resume(thread->port);
    stop_.reset();
}

std::optional<Position> MachDebugger::peek(ThreadId id) {
    Thread* thread = find(id);
    auto info = thread != nullptr ? system_.describe(thread->port) : std::nullopt;
    if (!info || info->state == os::TaskStatus::State::kRunning) return std::nullopt;
    return position_of(thread->port);
}

Bytes MachDebugger::read(ThreadId id, Address start, std::span<uint8_t> buffer) {
    auto task = task_of(id);
    Address end = start;
    // Other memory may follow a stack with no gap, and a stack may be several regions.
    for (bool was_stack = false; task && end - start < buffer.size();) {
        auto region = system_.region_from(*task, end);
        if (!region || region->start > end || region->end <= end || !region->is_readable ||
            (end != start && !(was_stack && region->is_stack)))
            break;
        was_stack = region->is_stack;
        end = region->end;
    }
    buffer = buffer.first(std::min<uint64_t>(end - start, buffer.size()));
    return !buffer.empty() && system_.read(*task, start, buffer) ? buffer : Bytes();
}

std::vector<tracking::MappedFile> MachDebugger::scan_mappings(ThreadId id) {
    auto task = task_of(id);
    return task ? tracking::scan_task(system_, *task, id.pid) : std::vector<tracking::MappedFile>();
}

bool MachDebugger::is_mapped(ThreadId id, const tracking::MappedFile& file) {
    // The shared cache is never unmapped.
    if (file.path.starts_with("/usr/lib/") || file.path.starts_with("/System/")) return true;
    auto task = task_of(id);
    auto image = task ? tracking::image_at(system_, *task, file.start) : std::nullopt;
    return image && image->build_id == file.build_id;
}

void MachDebugger::wait(int wake, Nanoseconds timeout) {
    if (!stop_) system_.wait(wake, std::max<Nanoseconds>(timeout, 0));
}

}  // namespace sonde::debugger
