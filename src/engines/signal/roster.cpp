#include "engines/signal/roster.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "in_process/signals/system_call.hpp"
#include "in_process/state/process.hpp"
#include "os/clock.hpp"

namespace sonde::engines::signal {
namespace {

using in_process::tick;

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
    in_process::system_call(SYS_prctl, PR_SET_TIMERSLACK, 1);
}

Roster::~Roster() {
    for (auto [tid, thread] : adopted_) {
        if (thread != nullptr) in_process::release_thread(*thread);
    }
}

std::vector<uint32_t> Roster::update() {
    std::vector<uint32_t> alive = in_process::host_threads();
    // One that does not fit is adopted until the next update, which does no harm.
    std::vector<uint32_t> registered(2 * alive.size());
    registered.resize(in_process::list_registered(registered));
    std::ranges::sort(registered);
    auto is_stranger = [&](uint32_t tid) {
        return std::ranges::binary_search(alive, tid) &&
               !std::ranges::binary_search(registered, tid);
    };
    std::erase_if(adopted_, [&](auto entry) {
        if (is_stranger(entry.first)) return false;
        if (entry.second != nullptr) in_process::release_thread(*entry.second);
        return true;
    });
    for (uint32_t tid : alive) {
        if (adopted_.contains(tid) || !is_stranger(tid)) continue;
        in_process::Thread*& thread = adopted_[tid];
        thread = in_process::adopt_thread(tid);
        if (expects_strangers_ && updated_at_ != 0)
            census_until_ = monotonic_now() + kCensusAfterNewThread;
    }
    updated_at_ = monotonic_now();
    return alive;
}

std::optional<Error> Roster::take_error() {
    int code = in_process::take_timer_error();
    if (code == 0 || std::exchange(has_failed_, true)) return std::nullopt;
    return code == EAGAIN ? fail("there are more threads than timers allowed. Raise ulimit -i")
                          : system_error("timer_create failed", code);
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
    if (now >= census_until_) return in_process::kForever;
    if (now < next_census_) return next_census_;
    Nanoseconds rest = 0;
    if (may_have_changed()) {
        Nanoseconds before = in_process::thread_cpu_time(in_process::own_tid());
        if (update().size() > kFewThreads)
            rest = kCensusShare * (in_process::thread_cpu_time(in_process::own_tid()) - before);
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
