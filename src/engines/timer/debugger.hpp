#pragma once

#include "debugger/proc_debugger.hpp"
#include "engines/timer/overflow_stops.hpp"
#include "engines/timer/timer_stops.hpp"
#include "engines/timer/tracer_thread.hpp"

/// The timer engine: the suspend engine's loop, with stops that the program cannot notice.
///
/// A stop that is sent from outside can interrupt a system call, and end it early. So here a
/// running thread stops only at a signal from its own timer or perf interrupt, outside any system
/// call. A blocked thread is stopped only in a call that the kernel restarts exactly.
namespace sonde::engines::timer {

/// Stops without ptrace: at each sample, a signal handler in the process parks its thread until the
/// recorder releases it.
class ParkedThreadSource {
public:
    virtual ~ParkedThreadSource() = default;
    /// Whether all samples of the process come this way.
    virtual bool parks(uint32_t pid) = 0;
    /// Whether threads of other processes may park too, for their time in the kernel.
    virtual bool parks_for_kernel_time() const { return false; }
    virtual std::optional<debugger::Stop> next_parked() = 0;
    /// False if the parked thread had already timed out and gone on.
    virtual bool release_parked() = 0;
    /// Waits until a thread parks, but not longer than `timeout`.
    virtual void await_parking(Nanoseconds timeout) = 0;
};

class TimerDebugger final : public debugger::ProcDebugger {
public:
    /// Without perf, samples come at most once a tick. `parking` may be null.
    static Result<std::unique_ptr<TimerDebugger>> create(bool has_perf,
                                                         ParkedThreadSource* parking = nullptr);

    TimerDebugger(bool has_perf, ParkedThreadSource* parking);
    TimerDebugger(const TimerDebugger&) = delete;
    TimerDebugger& operator=(const TimerDebugger&) = delete;
    ~TimerDebugger() override;

    /// Traces each child that is followed from now on until its exec, which gives a harmless first
    /// stop. A setuid program would lose its privileges by that.
    void await_execs() { awaits_execs_ = !has_perf_ && may_trace_ && may_inject_; }

    void follow(uint32_t pid, bool is_old) override;
    void forget(ThreadId id) override;
    Result<> request_stop(ThreadId id) override;
    Result<> request_stop_in_wait(ThreadId id, const Position& position) override;
    bool is_stopping(ThreadId id) const override;
    size_t stopping_count() const override;
    std::optional<debugger::Stop> next_stop() override;
    void resume(const debugger::Stop& stop) override;
    bool stood_still() const override { return stood_still_; }
    void wait(int wake, Nanoseconds timeout) override;
    std::vector<std::string> take_warnings() override;

    bool interrupts() const override { return false; }
    void drive(const std::function<void()>& work) override;
    void note_burst(ThreadId id) override;
    std::optional<journal::WalkEnd> obstacle(ThreadId id) override;
    bool samples_kernel_time(ThreadId id) override;
    void set_interval(Nanoseconds interval) override { timers_.set_interval(interval); }

private:
    enum class StopMethod : uint8_t { kParking, kOverflow, kTimers, kNone };
    struct Program {
        uint64_t image = 0;
        StopMethod method = StopMethod::kNone;
        /// Why the method is kNone.
        journal::WalkEnd obstacle = journal::WalkEnd::kNoHarmlessStop;
    };

    /// How the thread's process can be stopped, which is worked out once for each program.
    const Program& program_of(ThreadId id, const os::TaskStatus& now);
    const Program& program_of(ThreadId id) { return program_of(id, status_or_blank(id)); }
    os::TaskStatus status_or_blank(ThreadId id) { return status(id).value_or(os::TaskStatus{}); }
    StopMethod known_method(uint32_t pid) const;
    bool parks(uint32_t pid) const { return parking_ != nullptr && parking_->parks(pid); }
    void on_exec(ThreadId id);
    void stop_waiting_threads();
    void resume_traced(ThreadId id);
    void sleep_until_stop(int wake, Nanoseconds timeout);
    /// Spins through a scheduler tick at which a timer is likely to stop a thread. False if no such
    /// tick is near.
    bool await_tick(int wake, Nanoseconds timeout);
    /// Reads what the next stop is likely to need. With warm caches, that stop is a quarter
    /// shorter.
    void warm_caches();
    /// Runs `work` on the tracer thread. True if that thread has then exited, which detaches all
    /// tracees.
    bool run_traced(const std::function<void()>& work);

    bool has_perf_;
    ParkedThreadSource* parking_;
    bool may_trace_;
    bool may_inject_ = RemoteTimers::are_allowed();
    Tracees tracees_;
    OverflowStops overflows_{tracees_, *this, may_inject_};
    TimerStops timers_{tracees_, *this, may_inject_};
    HashMap<uint32_t, Program> programs_;
    /// Waiting threads that the caller wants stopped, before and after they are interrupted.
    std::map<uint32_t, ThreadId> wanted_waits_;
    std::set<uint32_t> stopping_waits_;
    /// Waiting threads that could not be stopped. Each stays here until `request_stop_in_wait` has
    /// reported the failure.
    std::set<uint32_t> refused_waits_;
    /// The children that are traced until their exec, each with the time at which to give up.
    std::map<uint32_t, Nanoseconds> awaited_execs_;
    /// When a timer is next likely to stop a thread on another CPU, and a stop that `await_tick`
    /// has found.
    Nanoseconds next_unasked_stop_ = 0;
    std::optional<debugger::Stop> found_stop_;
    debugger::Stop last_unasked_stop_;
    bool awaits_execs_ = false;
    /// The thread that `next_stop` returned is stopped by job control, and must stay stopped.
    bool is_last_stop_lasting_ = false;
    bool is_driving_ = false;
    bool has_request_on_other_cpu_ = false;
    bool is_last_stop_parked_ = false;
    bool stood_still_ = true;
    /// SIGTSTP (Ctrl-Z) is pending, and all threads must be detached before it stops us.
    bool is_pausing_ = false;
    /// Declared last, so that it is destroyed first.
    TracerThread thread_{[this] {
        overflows_.cancel_all();
        tracees_.settle();
    }};
};

}  // namespace sonde::engines::timer
