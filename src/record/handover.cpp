#include "record/handover.hpp"

#include "base/clock.hpp"

namespace sonde::record {

namespace suspend = engines::suspend;
using trace::Tracker;

Handover::Handover(suspend::Debugger& debugger, Tracker& tracker, Engine::Options options,
                   std::function<void(trace::Moment)> on_handover)
    : tracker_(tracker),
      engine_(debugger, tracker, std::move(options)),
      on_handover_(std::move(on_handover)) {
    tracker.before_thread_ends([this](uint32_t tid) {
        if (engine_.has(tid)) engine_.remove(tid);
    });
}

bool Handover::take(Tracker::Process& process) {
    if (engine_.rubies().find_in(process) == nullptr) return false;
    if (Result<> possible = suspend::check_stoppable(process.event.pid); !possible) {
        if (suspend::check_observable(process.event.pid) && !std::exchange(has_warned_, true))
            tracker_.sink().write(trace::NoteEvent{"no Ruby frames: " + possible.error().message});
        return false;
    }
    if (!std::exchange(has_begun_, true)) {
        suspend::ask_for_quick_turns();
        trace::RecordingEvent recording = tracker_.recording();
        recording.engine = "suspend for Ruby";
        tracker_.restart(std::move(recording));
    }
    Nanoseconds now = process.handed_over_at = monotonic_now();
    for (const auto& [tid, thread] : process.threads) on_handover_({process.event.pid, tid, now});
    return true;
}

void Handover::give_back(uint32_t pid) {
    Tracker::Process* process = tracker_.find(pid);
    if (process == nullptr || process->handed_over_at == Tracker::kNever) return;
    for (const auto& [tid, thread] : std::map(process->threads)) {
        if (engine_.has(tid)) engine_.remove(tid);
    }
    process->handed_over_at = Tracker::kNever;
    change_count_ = 0;
}

void Handover::update() {
    for (uint32_t pid : std::set(engine_.refused())) give_back(pid);
    if (change_count_ == tracker_.change_count()) return;
    change_count_ = tracker_.change_count();
    HashMap<uint32_t, uint64_t> searched;
    for (uint32_t pid : tracker_.live_pids()) {
        Tracker::Process& process = *tracker_.find(pid);
        if (process.handed_over_at == Tracker::kNever &&
            (searched_[pid] == process.space.version() || !take(process))) {
            searched[pid] = process.space.version();
            continue;
        }
        for (const auto& [tid, thread] : process.threads) {
            if (tid < suspend::Rubies::kFirstMadeUpId && !engine_.has(tid))
                engine_.add({{pid, tid}, 0, thread.start <= process.handed_over_at});
        }
    }
    searched_ = std::move(searched);
}

}  // namespace sonde::record
