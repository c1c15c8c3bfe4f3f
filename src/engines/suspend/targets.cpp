#include "engines/suspend/targets.hpp"

#include "tracking/system.hpp"

namespace sonde::engines::suspend {

using Change = Mappings::Change;

void Targets::add(const debugger::Birth& birth, const os::TaskStatus& status, Nanoseconds time,
                  bool is_guest) {
    tracking::Moment moment{birth.id.pid, birth.id.tid, time};
    auto [entry, is_new] = known_.try_emplace(moment.pid, Known{Mappings(status.image)});
    if (is_guest) {
        entry->second.is_guest = true;
        entry->second.names[moment.tid] = status.name;
        return;
    }
    auto parent = known_.find(birth.parent);
    if (is_new && parent != known_.end() && parent->second.mappings.image() == status.image) {
        tracker_.fork(moment, birth.parent, parent->second.names.begin()->first);
        entry->second.mappings = parent->second.mappings;
    } else if (is_new) {
        tracker_.exec(moment, moment.tid == moment.pid
                                  ? status.name
                                  : tracking::thread_name(moment.pid, moment.pid));
    } else if (status.image != 0 && status.image != entry->second.mappings.image()) {
        // The thread belongs to a program whose exec has not been noticed yet.
        on_exec(birth.id, status, time);
    }
    if (birth.is_main) tracker_.set_main_thread(moment);
    tracker_.rename(moment, entry->second.names[moment.tid] = status.name);
}

void Targets::leave_to_other(uint32_t pid) {
    if (auto found = known_.find(pid); found != known_.end()) found->second.is_guest = true;
}

void Targets::remove(debugger::ThreadId id, Nanoseconds time) {
    auto found = known_.find(id.pid);
    if (found == known_.end()) return;
    bool is_guest = found->second.is_guest;
    found->second.names.erase(id.tid);
    runtimes_.forget(id);
    if (found->second.names.empty()) {
        known_.erase(found);
        runtimes_.forget_process(id.pid, time);
    }
    if (!is_guest) tracker_.exit({id.pid, id.tid, time});
}

void Targets::on_exec(debugger::ThreadId id, const os::TaskStatus& status, Nanoseconds time) {
    before_exec_(id.pid);
    runtimes_.forget_process(id.pid, time);
    Known& known = known_.at(id.pid);
    known.mappings = Mappings(status.image);
    // Threads that the exec has killed are removed when they are next polled.
    known.names[id.pid] = id.tid == id.pid ? status.name : tracking::thread_name(id.pid, id.pid);
    tracker_.exec({id.pid, id.pid, time}, known.names[id.pid]);
}

Change Targets::scan(debugger::ThreadId id) {
    return known_.at(id.pid).mappings.scan(id, debugger_, tracker_, process(id));
}

bool Targets::update(debugger::ThreadId id, const os::TaskStatus& status, Nanoseconds time) {
    Known& known = known_.at(id.pid);
    if (status.image == 0 || (known.is_guest && status.image != known.mappings.image()))
        return false;
    if (status.image != known.mappings.image()) on_exec(id, status, time);
    if (std::string& name = known.names[id.tid]; name != status.name && !known.is_guest)
        tracker_.rename({id.pid, id.tid, time}, name = status.name);
    Change change = known.mappings.is_scanned() && !known.mappings.is_due(status, time)
                        ? Change::kNone
                        : scan(id);
    if (change == Change::kExec || change == Change::kGone) return false;
    runtimes_.update(id);
    return true;
}

std::optional<tracking::RawStack> Targets::walk_revalidated(
    debugger::ThreadId id, bool stands_still,
    const std::function<std::optional<tracking::RawStack>(const tracking::AddressSpace&)>& walk) {
    const tracking::AddressSpace& space = process(id).space;
    std::optional<tracking::RawStack> stack = walk(space);
    Mappings& mappings = known_.at(id.pid).mappings;
    if (stack && !stands_still && mappings.notice_plugin(*stack, space)) return std::nullopt;
    if (!stack || !mappings.needs_rescan(id, debugger_, *stack, space)) return stack;
    Change change = scan(id);
    // A file that is mapped now may have been loaded after the thread resumed.
    bool has_other_files = change == Change::kRemoved || change == Change::kLoaded;
    if (change == Change::kExec || (has_other_files && !stands_still)) return std::nullopt;
    // If the process has just exited, trust its last known mappings.
    return change == Change::kNone || change == Change::kGone ? stack : walk(space);
}

std::vector<uint32_t> Targets::pids() const {
    std::vector<uint32_t> pids;
    pids.reserve(known_.size());
    for (const auto& [pid, known] : known_) pids.push_back(pid);
    return pids;
}

}  // namespace sonde::engines::suspend
