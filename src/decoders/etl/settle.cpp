#include <algorithm>

#include "decoders/etl/log.hpp"

/// Makes sense of events that only together tell what happened.
namespace sonde::etl {
namespace {

/// A key is defined after its uses, and is then free to mean another stack.
Index stack_of(const Log::StackPart& part, const Log& log) {
    auto definitions = part.stack == 0 ? log.keys.find(part.key) : log.keys.end();
    if (definitions == log.keys.end()) return part.stack;
    auto next = std::ranges::lower_bound(definitions->second, std::pair(part.time, Index{0}));
    return next != definitions->second.end() ? next->second : 0;
}

/// Where the user's stack cannot be read at once, it is read once as the thread leaves the kernel,
/// for all its events meanwhile.
void share_user_stacks(Log& log) {
    HashMap<uint32_t, std::vector<Log::Hit*>> waiting;
    for (Log::Hit& hit : log.hits) {
        if (hit.tid == 0 || (hit.kernel_stack == 0 && hit.user_stack == 0)) continue;
        Bytes kernel = as_bytes(log.stacks[hit.kernel_stack]);
        bool ends_in_kernel =
            !kernel.empty() &&
            log.is_kernel(ByteReader(kernel.last(sizeof(Address))).read<Address>());
        std::vector<Log::Hit*>& earlier = waiting[hit.tid];
        if (ends_in_kernel && hit.user_stack == 0) {
            earlier.push_back(&hit);
            continue;
        }
        for (Log::Hit* other : earlier) {
            if (ends_in_kernel && other->pid == hit.pid) other->user_stack = hit.user_stack;
        }
        earlier.clear();
    }
}

}  // namespace

void join_stacks(Log& log) {
    std::ranges::stable_sort(log.hits, {}, &Log::Hit::time);
    for (auto& [key, definitions] : log.keys) std::ranges::sort(definitions);
    HashMap<std::pair<Nanoseconds, uint32_t>, Log::Hit*> hits;
    for (Log::Hit& hit : log.hits) hits[{hit.time, hit.tid}] = &hit;
    for (const Log::StackPart& part : std::exchange(log.parts, {})) {
        auto found = hits.find({part.event_time, part.tid});
        Index stack = found != hits.end() ? stack_of(part, log) : 0;
        if (stack == 0) continue;
        Log::Hit& hit = *found->second;
        hit.pid = part.pid;
        (log.is_kernel(ByteReader(as_bytes(log.stacks[stack])).read<Address>()) ? hit.kernel_stack
                                                                                : hit.user_stack) =
            stack;
    }
    share_user_stacks(log);
}

void settle_changes(Log& log) {
    using enum Log::Change::Step;
    std::ranges::stable_sort(log.changes, {}, &Log::Change::time);
    // By pid, when its present process began. All else goes by that too, since ids come back.
    HashMap<uint32_t, Nanoseconds> births;
    HashMap<std::tuple<Log::Change::Subject, uint32_t, Nanoseconds, uint64_t>, bool> is_alive;
    std::vector<Log::Change> settled;
    for (Log::Change change : log.changes) {
        if (change.subject == Log::Change::Subject::kProcess && change.step == kBegins)
            births[change.pid] = change.time;
        bool is_driver =
            change.subject == Log::Change::Subject::kImage && log.is_kernel(change.key);
        uint32_t owner = is_driver ? 0 : change.pid;
        Nanoseconds birth = births.try_emplace(owner, 0).first->second;
        auto [life, is_new] =
            is_alive.try_emplace({change.subject, owner, birth, change.key}, true);
        // What is first heard of later has been there all along: lists take a while to write, and a
        // circular log loses its beginning.
        if (is_new && change.step != kBegins) {
            Log::Change& beginning = settled.emplace_back(change);
            beginning.step = kBegins;
            beginning.time = birth;
        }
        if (change.step == kListedAtStart || change.step == kListedAtEnd) {
            if (change.subject != Log::Change::Subject::kThread || change.name == 0) continue;
            change.step = kRenamed;
        }
        if (change.step == kBegins || life->second) settled.push_back(change);
        if (change.step != kRenamed) life->second = change.step == kBegins;
    }
    std::ranges::stable_sort(settled, {}, [](const Log::Change& change) {
        return std::pair(change.time, change.subject);
    });
    log.changes = std::move(settled);
}

}  // namespace sonde::etl
