#include "engines/signal/thread_scanner.hpp"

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

constexpr Nanoseconds kScanAfterStart = kSecond;
constexpr Nanoseconds kScanAfterNewThread = 5 * kSecond;
/// Listing many threads is slow, so then the scans are less frequent.
constexpr size_t kFewThreads = 32;
constexpr int64_t kScanShare = 25;

}  // namespace

ThreadScanner::ThreadScanner(bool expects_unregistered)
    : expects_unregistered_(expects_unregistered) {
    if (auto file = File::open("/proc/loadavg")) load_average_ = *std::move(file);
    if (!expects_unregistered) return;
    scan_until_ = monotonic_now() + kScanAfterStart;
    in_process::system_call(SYS_prctl, PR_SET_TIMERSLACK, 1);
}

ThreadScanner::~ThreadScanner() {
    for (auto [tid, thread] : adopted_) {
        if (thread != nullptr) in_process::release_thread(*thread);
    }
}

std::vector<uint32_t> ThreadScanner::update() {
    std::vector<uint32_t> alive = in_process::host_threads();
    // A registered thread that does not fit in the buffer is adopted until the next update, which
    // does no harm.
    std::vector<uint32_t> registered(2 * alive.size());
    registered.resize(in_process::list_registered(registered));
    std::ranges::sort(registered);
    auto is_unregistered = [&](uint32_t tid) {
        return std::ranges::binary_search(alive, tid) &&
               !std::ranges::binary_search(registered, tid);
    };
    std::erase_if(adopted_, [&](auto entry) {
        if (is_unregistered(entry.first)) return false;
        if (entry.second != nullptr) in_process::release_thread(*entry.second);
        return true;
    });
    for (uint32_t tid : alive) {
        if (adopted_.contains(tid) || !is_unregistered(tid)) continue;
        in_process::Thread*& thread = adopted_[tid];
        thread = in_process::adopt_thread(tid);
        if (expects_unregistered_ && updated_at_ != 0)
            scan_until_ = monotonic_now() + kScanAfterNewThread;
    }
    updated_at_ = monotonic_now();
    return alive;
}

std::optional<Error> ThreadScanner::take_error() {
    int code = in_process::take_timer_error();
    if (code == 0 || std::exchange(has_failed_, true)) return std::nullopt;
    return code == EAGAIN ? fail("there are more threads than timers allowed. Raise ulimit -i")
                          : system_error("timer_create failed", code);
}

bool ThreadScanner::may_have_changed() {
    // The last pid in /proc/loadavg does not change when a thread exits, and may never change in a
    // container.
    constexpr Nanoseconds kRecent = kSecond;
    std::array<char, 128> text{};
    ssize_t size = ::pread(load_average_.descriptor(), text.data(), text.size(), 0);
    std::string_view line(text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
    std::string pid(line.substr(line.rfind(' ') + 1));
    return pid.empty() || std::exchange(last_pid_, pid) != pid ||
           monotonic_now() > updated_at_ + kRecent;
}

Nanoseconds ThreadScanner::scan_if_due() {
    Nanoseconds now = monotonic_now();
    if (now >= scan_until_) return in_process::kForever;
    if (now < next_scan_) return next_scan_;
    Nanoseconds rest = 0;
    if (may_have_changed()) {
        Nanoseconds before = in_process::thread_cpu_time(in_process::own_tid());
        if (update().size() > kFewThreads)
            rest = kScanShare * (in_process::thread_cpu_time(in_process::own_tid()) - before);
        adjust_lead(monotonic_now() > next_scan_ + lead_);
    }
    // Ticks fall on multiples of their period.
    return next_scan_ = ((now + rest + lead_ + tick() / 4) / tick() + 1) * tick() - lead_;
}

// A scan that ends after the tick arms new threads too late, and an early scan misses the threads
// that start before the tick. The lead converges to where one scan in twenty is late.
void ThreadScanner::adjust_lead(bool was_late) {
    constexpr Nanoseconds kStep = 1000;
    lead_ = std::clamp(lead_ + (was_late ? 19 * kStep : -kStep), 20 * kStep, tick() / 8);
}

}  // namespace sonde::engines::signal
