#pragma once

#include <functional>
#include <memory>

#include "base/error.hpp"
#include "os/policy_clock.hpp"
#include "os/process/memory.hpp"
#include "os/process/tasks.hpp"
#include "tracking/module.hpp"
#include "tracking/system.hpp"
#include "unwind/arch.hpp"

namespace sonde::debugger {

using os::ThreadId;

struct Birth {
    ThreadId id;
    /// The process that started `id.pid`; 0 if that is not followed.
    uint32_t parent = 0;
    /// It was running before it was followed.
    bool is_old = false;
    /// It is the process's first, and yet its id is not the pid.
    bool is_main = false;
};

/// A thread's totals. They change whenever it gets a CPU, and are exact while it has none.
struct Activity {
    Nanoseconds cpu = 0;
    /// Spent ready to run, without a CPU.
    Nanoseconds delay = 0;
    /// How many times it has been given a CPU.
    uint64_t turns = 0;

    bool operator==(const Activity&) const = default;
};

/// Where a thread is in its own code.
struct Position {
    /// What it has asked the kernel for.
    enum class Call : uint8_t {
        kNone,
        kWork,
        kWait,         // a call that does little else
        kInterrupted,  // one that was waiting, or about to, and will start again
        kTransfer,     // one that a stop could end half done
    };
    unwind::Registers registers;
    Call call = Call::kNone;
    bool is_supported = true;
    /// The system's number for that call, where the thread was seen waiting in one.
    int64_t call_number = -1;
};

inline Address stack_pointer(const Position& position) {
    return position.registers.get(unwind::NativeArch::kRoles.stack_pointer).value_or(0);
}

/// However deep its stack, a thread runs this many times as long as it was stopped.
constexpr int kRunsPerStop = 4;

struct Stop {
    ThreadId id;
    /// Nothing if the thread exited or called exec instead.
    std::optional<Position> position;
    /// `position` is an unbiased sample of the thread's CPU time, whether or not the thread had a
    /// CPU when the stop was requested.
    bool is_unbiased = false;
};

/// All that the suspend engine needs from an operating system. One thread uses it. Functions that
/// return nothing do so for a thread that is gone. Destroying it lets go of every thread.
class Debugger : public os::MemoryReader {
public:
    /// The one that interrupts threads wherever they are.
    static Result<std::unique_ptr<Debugger>> create();

    /// The clock by which threads run and wait. The engine's schedule follows it too.
    virtual const Clock& clock() const { return real_clock(); }

    /// Has `births` report the threads of `pid`, and of the children that it starts from now on.
    /// A process that is not old is a child of ours that is about to exec.
    virtual void follow(uint32_t pid, bool is_old) = 0;
    /// The threads that it has not reported yet, parents first. It is cheap if there are none.
    virtual std::vector<Birth> births() = 0;
    virtual void forget(ThreadId id) = 0;

    virtual std::optional<Activity> activity(ThreadId id) = 0;
    virtual std::optional<os::TaskStatus> status(ThreadId id) = 0;
    /// Whether the thread last ran where the caller now does.
    virtual bool shares_our_cpu(const os::TaskStatus& status) = 0;

    /// Asks a thread to stop, which it does when it next has a CPU. The error has only a code.
    virtual Result<> request_stop(ThreadId id) = 0;
    /// The same for a thread that waits. It fails where a stop would change how the wait ends.
    virtual Result<> request_stop_in_wait(ThreadId id, const Position& /*position*/) {
        return request_stop(id);
    }
    virtual bool is_stopping(ThreadId id) const = 0;
    virtual size_t stopping_count() const = 0;
    /// A thread that has stopped, which must be resumed before the next call. It does not wait.
    virtual std::optional<Stop> next_stop() = 0;
    /// The thread goes on as if it had never stopped.
    virtual void resume(const Stop& stop) = 0;
    /// Whether the thread that was last resumed had stood still until then.
    virtual bool stood_still() const { return true; }

    /// Whether a request stops a thread wherever it is. Otherwise it stops at an interrupt of its
    /// own, which may come late or never, and the next five matter.
    virtual bool interrupts() const { return true; }
    /// Runs `work`, within which all calls of `next_stop`, `resume` and `wait` must be.
    virtual void drive(const std::function<void()>& work) { work(); }
    /// The thread has run since the last poll, and waits now.
    virtual void note_burst(ThreadId /*id*/) {}
    /// Why the thread gets no stops at present, if it gets none.
    virtual std::optional<journal::WalkEnd> obstacle(ThreadId /*id*/) { return std::nullopt; }
    /// Whether time in the kernel brings a stop at the code that made the call.
    virtual bool samples_kernel_time(ThreadId /*id*/) { return true; }
    /// The CPU time between the stops that come unasked.
    virtual void set_interval(Nanoseconds /*interval*/) {}
    /// Those registers of a waiting thread that are known without waking it.
    virtual std::optional<Position> peek(ThreadId id) = 0;

    virtual std::vector<tracking::MappedFile> scan_mappings(ThreadId id) {
        return tracking::scan_mappings(id.tid);
    }
    /// Whether a mapping that `scan_mappings` gave is still there.
    virtual bool is_mapped(ThreadId id, const tracking::MappedFile& file) = 0;

    /// Returns once `wake` is readable or `timeout` has passed. `wake` must become readable when a
    /// child of ours changes its state; -1 for none. Only here can Ctrl-Z stop us, and only while
    /// no thread is stopping.
    virtual void wait(int wake, Nanoseconds timeout) = 0;
    /// Harm that could not be avoided, since the last call.
    virtual std::vector<std::string> take_warnings() = 0;
};

/// Whether we may stop the threads of `pid`. It stops none. The error gives the cause and the
/// remedy.
Result<> check_stoppable(uint32_t pid);

/// Whether `pid` is a live process that this user may profile in any way.
Result<> check_observable(uint32_t pid);

/// "1234 (name)".
inline std::string describe_process(uint32_t pid) {
    auto status = os::process_status(pid);
    return status ? format("{} ({})", pid, status->name) : std::to_string(pid);
}

/// Has the scheduler run the calling thread promptly when it wakes. Its children inherit only its
/// precise timers.
void request_low_latency();

}  // namespace sonde::debugger
