#pragma once

#include <functional>
#include <memory>

#include "base/error.hpp"
#include "os/policy_clock.hpp"
#include "os/process/memory.hpp"
#include "os/process/tasks.hpp"
#include "tracking/module.hpp"
#include "tracking/system.hpp"
#include "tracking/waits/wait_cause.hpp"
#include "unwind/arch.hpp"

namespace sonde::debugger {

using os::ThreadId;

struct Birth {
    ThreadId id;
    /// The process that started `id.pid`; 0 if that is not followed.
    uint32_t parent = 0;
    /// The thread was already running when `follow` was called.
    bool is_old = false;
    /// The thread is its process's main thread, although its tid is not the pid.
    bool is_main = false;
};

/// A thread's scheduler statistics. They change whenever the thread gets a CPU, and are exact while
/// it is off the CPU.
struct Activity {
    Nanoseconds cpu = 0;
    /// Time spent runnable, waiting for a CPU.
    Nanoseconds delay = 0;
    /// How many times the thread has been scheduled onto a CPU.
    uint64_t timeslices = 0;

    bool operator==(const Activity&) const = default;
};

/// Where a thread is in its own code.
struct Position {
    /// The kind of system call that the thread is in.
    enum class Call : uint8_t {
        kNone,
        kWork,
        kWait,         // a call that mainly blocks, such as futex or poll
        kInterrupted,  // a call that was blocked, or about to block, and will be restarted
        kTransfer,     // an I/O call that a stop could leave partly done
    };
    unwind::Registers registers;
    Call call = Call::kNone;
    bool is_supported = true;
    /// The system call's number and arguments, if the thread was seen blocked in the call.
    int64_t call_number = -1;
    std::array<uint64_t, 6> arguments{};
};

inline Address stack_pointer(const Position& position) {
    return position.registers.get(unwind::NativeArch::kRoles.stack_pointer).value_or(0);
}

/// After a stop, a thread is left to run for this multiple of the stop's duration. That bounds the
/// slowdown for deep stacks.
constexpr int kRunsPerStop = 4;

struct Stop {
    ThreadId id;
    /// Nothing if the thread exited or called exec instead.
    std::optional<Position> position;
    /// `position` is an unbiased sample of the thread's CPU time, whether or not the thread had a
    /// CPU when the stop was requested.
    bool is_unbiased = false;
    /// If it is not 0, the stop stands for just this much time, which the thread has spent in the
    /// kernel on behalf of the code at `position`.
    Nanoseconds in_kernel = 0;
    /// If it is not 0, the thread's own timer has stopped it, and does so once in this much CPU
    /// time on average.
    Nanoseconds period = 0;
};

/// All that the suspend engine needs from an operating system. One thread uses it. An empty result
/// means that the thread is gone. The destructor releases every thread.
class Debugger : public os::MemoryReader {
public:
    /// Creates the system's plain debugger, which interrupts threads wherever they are.
    static Result<std::unique_ptr<Debugger>> create();

    /// The clock by which threads run and wait. The engine's schedule follows it too.
    virtual const Clock& clock() const { return real_clock(); }

    /// Has `births` report the threads of `pid`, and of the children that it starts from now on.
    /// Unless `is_old`, the process is a child of ours that is about to exec.
    virtual void follow(uint32_t pid, bool is_old) = 0;
    /// The threads not reported yet, parents first. The call is cheap if there are none.
    virtual std::vector<Birth> births() = 0;
    virtual void forget(ThreadId id) = 0;

    virtual std::optional<Activity> activity(ThreadId id) = 0;
    virtual std::optional<os::TaskStatus> status(ThreadId id) = 0;
    /// Whether the thread last ran on the CPU that the caller is running on.
    virtual bool shares_our_cpu(const os::TaskStatus& status) = 0;

    /// Asks a thread to stop, which it does when it next has a CPU. The error has only a code.
    virtual Result<> request_stop(ThreadId id) = 0;
    /// As `request_stop`, for a blocked thread. Fails if a stop would change how the wait ends.
    virtual Result<> request_stop_in_wait(ThreadId id, const Position& /*position*/) {
        return request_stop(id);
    }
    virtual bool is_stopping(ThreadId id) const = 0;
    virtual size_t stopping_count() const = 0;
    /// Returns a stopped thread, which must be resumed before the next call. Does not block.
    virtual std::optional<Stop> next_stop() = 0;
    /// The thread goes on as if it had never stopped.
    virtual void resume(const Stop& stop) = 0;
    /// Whether the thread that was last resumed had stayed stopped until `resume`.
    virtual bool stood_still() const { return true; }

    /// Whether `request_stop` stops a thread wherever it is. If not, the thread stops at its own
    /// next timer or perf interrupt, which may come late or never. Only then do the next five
    /// functions matter.
    virtual bool interrupts() const { return true; }
    /// Runs `work`, within which all calls of `next_stop`, `resume` and `wait` must be.
    virtual void drive(const std::function<void()>& work) { work(); }
    /// Notes that the thread has run since the last poll, and is now blocked.
    virtual void note_burst(ThreadId /*id*/) {}
    /// Why the thread gets no stops at present, if it gets none.
    virtual std::optional<journal::WalkEnd> obstacle(ThreadId /*id*/) { return std::nullopt; }
    /// Whether CPU time in the kernel also causes stops, at the code that made the system call.
    virtual bool samples_kernel_time(ThreadId /*id*/) { return true; }
    /// Sets the CPU time between the stops that timers cause without a request.
    virtual void set_interval(Nanoseconds /*interval*/) {}
    /// The registers of a blocked thread that can be read without waking it.
    virtual std::optional<Position> peek(ThreadId id) = 0;
    /// Whether `examine_wait` can tell anything.
    virtual bool examines_waits() const { return false; }
    /// What a thread that `peek` has found at `position` waits for now.
    virtual tracking::WaitCause examine_wait(ThreadId /*id*/, const Position& /*position*/) {
        return {};
    }

    virtual std::vector<tracking::MappedFile> scan_mappings(ThreadId id) {
        return tracking::scan_mappings(id.tid);
    }
    /// Whether a mapping that `scan_mappings` gave is still there.
    virtual bool is_mapped(ThreadId id, const tracking::MappedFile& file) = 0;

    /// Returns once `wake` is readable or `timeout` has passed. `wake` must become readable when a
    /// child of ours changes its state; -1 for none. Only here can Ctrl-Z stop us, and only while
    /// no thread is stopping.
    virtual void wait(int wake, Nanoseconds timeout) = 0;
    /// Describes any unavoidable harm done to the program since the last call.
    virtual std::vector<std::string> take_warnings() = 0;
};

/// Whether we may stop the threads of `pid`. The check stops no thread. The error gives the cause
/// and the remedy.
Result<> check_stoppable(uint32_t pid);

/// Whether `pid` is a live process that this user may profile in any way.
Result<> check_observable(uint32_t pid);

/// "1234 (name)".
inline std::string describe_process(uint32_t pid) {
    auto status = os::process_status(pid);
    return status ? format("{} ({})", pid, status->name) : std::to_string(pid);
}

/// Asks the scheduler to run the calling thread promptly when it wakes. Child processes inherit
/// only the reduced timer slack.
void request_low_latency();

}  // namespace sonde::debugger
