#include "engines/perf/exit_watch.hpp"

#include "os/clock.hpp"
#include "os/process/tasks.hpp"

namespace sonde::engines {

void ExitWatch::add(tracking::Moment exit, Nanoseconds clock) {
    Nanoseconds due = are_exits_sampled_ ? exit.time + kWhileAlive : 0;
    if (auto thread = tracker_.remember(exit))
        watched_.push_back({*std::move(thread), clock, 0, due});
}

bool ExitWatch::watches(uint32_t pid) const {
    return std::ranges::any_of(
        watched_, [&](const Watched& watched) { return watched.thread.process.pid == pid; });
}

Nanoseconds ExitWatch::due() const {
    auto first = std::ranges::min_element(watched_, {}, &Watched::due);
    return first != watched_.end() ? first->due : INT64_MAX;
}

void ExitWatch::poll(bool reads_all) {
    if (watched_.empty()) return;
    Nanoseconds now = monotonic_now();
    std::erase_if(watched_, [&](Watched& watched) {
        return (reads_all || now >= watched.due) && !read(watched, now);
    });
}

bool ExitWatch::read(Watched& watched, Nanoseconds now) {
    uint32_t pid = watched.thread.process.pid;
    std::optional<Nanoseconds> clock = os::process_cpu_clock(pid);
    // The pid may have been given to another process.
    const tracking::Tracker::Process* owner = tracker_.find(pid);
    bool is_reused = owner != nullptr && owner->event.id != watched.thread.process.id;
    if (!clock || is_reused || *clock < std::exchange(watched.last_reading, *clock)) return false;
    // Most processes are gone by the second reading, so the first spares the look at /proc.
    auto status = watched.due != 0 ? os::process_status(pid) : std::nullopt;
    bool is_alive = status && status->mapped_size != 0;
    if (are_exits_sampled_ && !is_alive) return false;
    Nanoseconds used = std::max<Nanoseconds>(*clock - watched.accounted, 0);
    watched.accounted += used;
    tracker_.add_late_balance(
        watched.thread, used,
        is_alive ? journal::WalkEnd::kNotPermitted : journal::WalkEnd::kInKernel);
    total_ += used;
    watched.due = now + (is_alive ? kWhileAlive : kWhileExiting);
    return !status || status->state != os::TaskStatus::State::kDead;
}

}  // namespace sonde::engines
