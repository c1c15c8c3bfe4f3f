#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "debugger/proc_debugger.hpp"
#include "debugger/tracer.hpp"

namespace sonde::debugger {
namespace {

constexpr uint32_t bit(int signal) { return 1U << (signal - 1); }

class InterruptingDebugger final : public ProcDebugger {
public:
    InterruptingDebugger() = default;
    InterruptingDebugger(const InterruptingDebugger&) = delete;
    InterruptingDebugger& operator=(const InterruptingDebugger&) = delete;
    ~InterruptingDebugger() override { tracer_.detach_all(); }

    void forget(ThreadId id) override {
        sanitized_.erase(id.tid);
        tracer_.forget(id.tid);
        ProcDebugger::forget(id);
    }
    std::optional<os::TaskStatus> status(ThreadId id) override {
        auto status = ProcDebugger::status(id);
        // Recognize a sanitizer by the terabytes of address space that it reserves.
        if (status && status->mapped_size >= kKiB * kGiB) sanitized_.insert(id.tid);
        return status;
    }
    Result<> request_stop(ThreadId id) override {
        if (family().expects_tracer(id.pid) || begins_leak_check(id)) return Error{{}, EAGAIN};
        return tracer_.request_stop(id);
    }
    bool is_stopping(ThreadId id) const override { return tracer_.is_stopping(id); }
    size_t stopping_count() const override { return tracer_.stopping_count(); }
    std::optional<Stop> next_stop() override { return tracer_.next_stop(); }
    void resume(const Stop& stop) override { tracer_.resume(stop); }
    std::vector<std::string> take_warnings() override { return tracer_.take_warnings(); }
    void wait(int wake, Nanoseconds timeout) override {
        sleep(wake, timeout, tracer_.stopping_count() == 0);
    }

private:
    /// LeakSanitizer's helper task fails if we are tracing the thread, and can attach within
    /// microseconds of its creation. The thread blocks a distinctive set of signals from well
    /// before it creates the helper until just after. So check the signal mask and then for new
    /// tasks, in that order, immediately before the stop.
    bool begins_leak_check(ThreadId id) {
        constexpr uint32_t kSignatureSignals =
            bit(SIGSEGV) | bit(SIGXCPU) | bit(SIGXFSZ) | bit(SIGTERM);
        auto now = sanitized_.contains(id.tid) ? status(id) : std::nullopt;
        return now && !now->is_helper &&
               ((now->blocked_signals & kSignatureSignals) == bit(SIGTERM) ||
                family().may_have_grown());
    }

    Tracer tracer_;
    boost::unordered_flat_set<uint32_t> sanitized_;
};

}  // namespace

Result<std::unique_ptr<Debugger>> Debugger::create() {
    SONDE_TRY(ProcDebugger::check_proc());
    return std::unique_ptr<Debugger>(std::make_unique<InterruptingDebugger>());
}

void request_low_latency() {
    ::prctl(PR_SET_TIMERSLACK, 1, 0, 0, 0);
    // The first version of sched_attr. Linux 6.12 and later prefer threads with a short slice.
    struct {
        uint32_t size = 48, policy = 0;
        uint64_t flags = 0;
        int32_t nice = 0;
        uint32_t priority = 0;
        uint64_t slice = 0, deadline = 0, period = 0;
    } attributes;
    constexpr uint64_t kResetOnFork = 1;
    // A negative nice value would be reset in the children too.
    if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER || attributes.nice < 0)
        return;
    attributes.flags = kResetOnFork;
    attributes.slice = kMillisecond / 10;
    ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace sonde::debugger
