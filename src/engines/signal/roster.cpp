#include "engines/signal/roster.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/clock.hpp"
#include "engines/signal/timers.hpp"

namespace sonde::engines::signal {
namespace {

constexpr Nanoseconds kCensusAfterStart = kSecond;
constexpr Nanoseconds kCensusAfterNewThread = 5 * kSecond;
/// Listing many threads is slow, so then a census is taken less often.
constexpr size_t kFewThreads = 32;
constexpr int64_t kCensusShare = 25;

}  // namespace

Roster::Roster(bool expects_strangers) : expects_strangers_(expects_strangers) {
    if (auto file = File::open("/proc/loadavg")) load_average_ = *std::move(file);
    if (!expects_strangers) return;
    census_until_ = monotonic_now() + kCensusAfterStart;
    ::prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0);
}

Roster::~Roster() {
    for (auto [tid, timer] : timers_) delete_timer(timer);
}

std::vector<uint32_t> Roster::update() {
    std::vector<uint32_t> alive = local::host_threads();
    std::vector<uint32_t> self_armed;
    for (const local::ThreadSlot* slot = local::first_slot(); slot != nullptr; slot = slot->next) {
        if (slot->timer != local::kNoTimer) self_armed.push_back(slot->tid);
    }
    std::ranges::sort(self_armed);
    std::erase_if(timers_, [&](auto entry) {
        if (std::ranges::binary_search(alive, entry.first) &&
            !std::ranges::binary_search(self_armed, entry.first))
            return false;
        delete_timer(entry.second);
        return true;
    });
    for (uint32_t tid : alive) {
        if (timers_.contains(tid) || std::ranges::binary_search(self_armed, tid)) continue;
        int timer = timers_[tid] = arm_other(tid);
        if (expects_strangers_ && updated_at_ != 0)
            census_until_ = monotonic_now() + kCensusAfterNewThread;
        // The others mean that the thread has just exited.
        if (timer < 0 && timer != -EINVAL && timer != -ESRCH && !std::exchange(has_failed_, true)) {
            error_ = timer == -EAGAIN
                         ? fail("there are more threads than timers allowed. Raise ulimit -i")
                         : system_error("timer_create failed", -timer);
        }
    }
    updated_at_ = monotonic_now();
    return alive;
}

bool Roster::may_have_changed() {
    // Exits use no pid, and a container's view of this file may stand still.
    constexpr Nanoseconds kRecent = kSecond;
    std::array<char, 128> text{};
    ssize_t size = ::pread(load_average_.descriptor(), text.data(), text.size(), 0);
    std::string_view line(text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
    std::string pid(line.substr(line.rfind(' ') + 1));
    return pid.empty() || std::exchange(last_pid_, pid) != pid ||
           monotonic_now() > updated_at_ + kRecent;
}

Nanoseconds Roster::take_census() {
    Nanoseconds now = monotonic_now();
    if (now >= census_until_) return local::kForever;
    if (now < next_census_) return next_census_;
    Nanoseconds rest = 0;
    if (may_have_changed()) {
        Nanoseconds before = local::thread_cpu_time(local::own_tid());
        if (update().size() > kFewThreads)
            rest = kCensusShare * (local::thread_cpu_time(local::own_tid()) - before);
        adjust_lead(monotonic_now() > next_census_ + lead_);
    }
    // Ticks fall on multiples of their period.
    return next_census_ = ((now + rest + lead_ + tick() / 4) / tick() + 1) * tick() - lead_;
}

// A census that ends after the tick misses its threads, and an early one misses those that start in
// between. The lead settles where one census in twenty is late.
void Roster::adjust_lead(bool was_late) {
    constexpr Nanoseconds kStep = 1000;
    lead_ = std::clamp(lead_ + (was_late ? 19 * kStep : -kStep), 20 * kStep, tick() / 8);
}

}  // namespace sonde::engines::signal
