#include <algorithm>
#include <set>

#include "decoders/etl/log.hpp"

namespace sonde::etl {
namespace {

using Change = Log::Change;

/// For each id, whether its holder from each time on is wanted.
class Holders {
public:
    void set(uint32_t id, Nanoseconds time, bool is_wanted) { holders_[{id, time}] = is_wanted; }
    bool wants(uint32_t id, Nanoseconds time) const {
        auto later = holders_.upper_bound({id, time});
        if (later == holders_.begin()) return false;
        auto [start, is_wanted] = *std::prev(later);
        return start.first == id && is_wanted;
    }

private:
    std::map<std::pair<uint32_t, Nanoseconds>, bool> holders_;
};

/// A process: its id, and when it began. One that was there when the log began has the time 0.
using Birth = std::pair<uint32_t, Nanoseconds>;

/// For each root, the process that had its id at its time.
std::set<Birth> births_of(std::span<const Live::Root> roots, const Log& log) {
    std::set<Birth> all;
    for (const Change& change : log.changes) {
        if (change.step == Change::Step::kBegins && change.subject == Change::Subject::kProcess)
            all.insert({change.pid, change.time});
    }
    std::set<Birth> births;
    for (const Live::Root& root : roots) {
        auto later = all.upper_bound({root.pid, root.time});
        if (later != all.begin() && std::prev(later)->first == root.pid)
            births.insert(*std::prev(later));
    }
    return births;
}

}  // namespace

void narrow(Log& log, const Live& live) {
    log.start = std::max(log.start, live.recording.start);
    std::erase_if(log.hits, [&](const Log::Hit& hit) { return hit.time < log.start; });
    std::erase_if(log.markers, [&](const Log::Marker& marker) { return marker.time < log.start; });
    if (live.roots.empty()) return;

    std::set<Birth> roots = births_of(live.roots, log);
    Holders processes;
    Holders threads;
    std::erase_if(log.changes, [&](const Change& change) {
        bool begins = change.step == Change::Step::kBegins;
        if (begins && change.subject == Change::Subject::kProcess) {
            bool is_root = roots.contains({change.pid, change.time});
            processes.set(
                change.pid, change.time,
                is_root || (change.time != 0 && processes.wants(change.parent, change.time)));
        }
        bool is_wanted = processes.wants(change.pid, change.time);
        if (begins && change.subject == Change::Subject::kThread)
            threads.set(static_cast<uint32_t>(change.key), change.time, is_wanted);
        return !is_wanted &&
               !(change.subject == Change::Subject::kImage && log.is_kernel(change.key));
    });
    std::erase_if(log.hits, [&](const Log::Hit& hit) {
        return !threads.wants(hit.tid, hit.time) &&
               !(hit.is_switch && threads.wants(hit.old_tid, hit.time));
    });
    std::erase_if(log.markers, [&](const Log::Marker& marker) {
        return !processes.wants(marker.pid, marker.time);
    });
    std::erase_if(log.methods, [&](const Log::Method& method) {
        return !processes.wants(method.pid, method.time);
    });
}

}  // namespace sonde::etl
