#include <unistd.h>

#include <array>

#include "debugger/family.hpp"
#include "os/clock.hpp"

namespace sonde::debugger {
namespace {

constexpr uint32_t kMostNewIds = 1024;
/// The longest time from the allocation of a task's id until /proc shows the task.
constexpr Nanoseconds kTimeToAppear = 5 * kMillisecond;
constexpr Nanoseconds kHelperDuration = kSecond;

}  // namespace

Family::Family() {
    // Both files end with the last allocated pid, but containers often fake /proc/loadavg.
    auto file = File::open("/proc/sys/kernel/ns_last_pid");
    if (!file) file = File::open("/proc/loadavg");
    if (file) last_id_file_ = *std::move(file);
    known_id_ = last_id().value_or(0);
}

std::optional<uint32_t> Family::last_id() const {
    std::array<char, 128> buffer{};
    ssize_t size = ::pread(last_id_file_.descriptor(), buffer.data(), buffer.size(), 0);
    std::string_view text(buffer.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
    text.remove_prefix(text.rfind(' ') + 1);
    auto id = static_cast<uint32_t>(parse_number(take_word(text)).value_or(0));
    return id != 0 ? std::optional(id) : std::nullopt;
}

void Family::follow(uint32_t pid, bool is_old) {
    if (members_.contains(pid)) return;
    if (!is_old && adopter_ == 0) {
        adopter_ = static_cast<uint32_t>(::getpid());
        for (uint32_t child : os::children_of(adopter_)) older_children_.insert(child);
    }
    for (uint32_t child : os::children_of(pid)) older_children_.insert(child);
    add_threads(pid, is_old);
}

void Family::add_threads(uint32_t pid, bool are_old) {
    Member& member = members_[pid];
    for (uint32_t tid : os::threads_of(pid)) {
        if (member.threads.insert(tid).second)
            births_.push_back({{pid, tid}, member.parent, are_old});
    }
}

void Family::add_child(uint32_t pid, uint32_t parent) {
    if (members_.contains(pid) || older_children_.contains(pid) || os::own_workers().contains(pid))
        return;
    auto status = os::process_status(pid);
    if (!status) return;
    if (status->state == os::TaskStatus::State::kDead && os::threads_of(pid).size() < 2) return;
    if (parent != adopter_ && status->is_helper) members_[parent].helper_seen = monotonic_now();
    members_[pid].parent = parent == adopter_ ? 0 : parent;
    add_threads(pid);
}

bool Family::poll_id(uint32_t id) {
    auto owner = os::owner_of(id);
    if (!owner) return false;
    if (owner->pid == id) {
        if (members_.contains(owner->parent) || (adopter_ != 0 && owner->parent == adopter_))
            add_child(id, owner->parent);
    } else if (auto member = members_.find(owner->pid); member != members_.end()) {
        if (member->second.threads.insert(id).second)
            births_.push_back({{owner->pid, id}, member->second.parent});
    }
    return true;
}

void Family::poll_new_ids() {
    uint32_t last = last_id().value_or(known_id_);
    if (last == known_id_ && unseen_.empty()) return;
    Nanoseconds now = monotonic_now();
    if (last - known_id_ > kMostNewIds) {
        next_listing_ = 0;
        known_id_ = last;
    }
    while (known_id_ != last) unseen_.emplace_back(++known_id_, now + kTimeToAppear);
    std::erase_if(unseen_, [&](auto entry) { return poll_id(entry.first) || now > entry.second; });
}

void Family::list_everything() {
    Nanoseconds start = monotonic_now();
    std::vector<uint32_t> pids;
    pids.reserve(members_.size());
    for (const auto& [pid, member] : members_) pids.push_back(pid);
    for (uint32_t pid : pids) add_threads(pid);
    if (adopter_ != 0) pids.push_back(adopter_);
    for (uint32_t pid : pids) {
        for (uint32_t child : os::children_of(pid)) add_child(child, pid);
    }
    std::erase_if(older_children_, [](uint32_t pid) { return !os::owner_of(pid); });
    constexpr int kRestFactor = 20;
    Nanoseconds end = monotonic_now();
    next_listing_ =
        end + std::max(known_id_ != 0 ? kSecond / 4 : kMillisecond, kRestFactor * (end - start));
}

std::vector<Birth> Family::births() {
    poll_new_ids();
    if (monotonic_now() >= next_listing_) list_everything();
    return std::exchange(births_, {});
}

void Family::forget(ThreadId id) {
    auto member = members_.find(id.pid);
    if (member == members_.end()) return;
    std::set<uint32_t>& threads = member->second.threads;
    // A main thread that has exited stays listed, and must not be found again.
    if (id.tid != id.pid) threads.erase(id.tid);
    if (threads.size() > 1) return;
    auto status = os::process_status(id.pid);
    if (status && status->state != os::TaskStatus::State::kDead) return;
    add_threads(id.pid);
    if (threads.size() <= 1) members_.erase(member);
}

bool Family::may_have_grown() const {
    return next_listing_ == 0 || (!unseen_.empty() && unseen_.back().first == known_id_) ||
           last_id().value_or(known_id_) != known_id_;
}

bool Family::expects_tracer(uint32_t pid) {
    poll_new_ids();
    auto member = members_.find(pid);
    return member != members_.end() && member->second.helper_seen != 0 &&
           monotonic_now() < member->second.helper_seen + kHelperDuration;
}

}  // namespace sonde::debugger
