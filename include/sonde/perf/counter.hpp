#pragma once

#include <thread>

#include "sonde/perf/builder.hpp"
#include "sonde/perf/event.hpp"
#include "sonde/perf/scope.hpp"

/// All of these open disabled. Enabling, disabling, resetting and reading each take one system call
/// for each thread or CPU of the scope, and each kind of core. The `kernel` must outlive them.
namespace sonde::perf {

/// Private to the library.
enum class Timing : uint8_t;

class Counter {
public:
    static Result<Counter> open(Builder event, const Scope& scope = Scope::this_thread(),
                                Kernel& kernel = Kernel::system());

    Result<> enable();
    Result<> disable();
    /// Later readings count from here. It reads a baseline, since the kernel's own reset would keep
    /// the times, and the counts of threads that have exited.
    Result<> reset();
    /// Any thread may call it, but not during a `reset`.
    Result<Reading> read() const {
        Result<Reading> reading = is_one_event_ ? events_[0].read() : read_all();
        if (reading) *reading = *reading - baseline_;
        return reading;
    }

    /// One for each thread or CPU, and each kind of core.
    std::span<Event> events() noexcept { return events_; }

private:
    friend class ThreadCounter;
    Counter() = default;
    Result<Reading> read_all() const;

    std::vector<Event> events_;
    std::vector<Timing> timings_;
    /// One event has the whole count, and the right times to scale it by.
    bool is_one_event_ = false;
    Reading baseline_;
};

/// Events that are on the hardware all together or not at all, so that their counts compare.
class Group {
public:
    /// The first is the leader, which decides whether all are inherited, pinned or enabled on exec.
    static Result<Group> open(std::vector<Builder> members,
                              const Scope& scope = Scope::this_thread(),
                              Kernel& kernel = Kernel::system());

    Result<> enable();
    Result<> disable();
    Result<> reset();
    /// In the order of the members.
    Result<std::vector<Reading>> read();
    /// The same without allocating. `into` has the size of the group.
    Result<> read(std::span<Reading> into);

    std::span<Event> leaders() noexcept { return leaders_; }

private:
    Group() = default;
    std::vector<Event> leaders_;
    std::vector<Timing> timings_;
    std::vector<Event> members_;
    std::vector<uint64_t> buffer_;
    std::vector<Reading> baseline_;
};

/// A counter of the calling thread, which that thread reads without a system call where the kernel
/// lets it. It locks a page of memory, and does not serve the child of a fork.
class ThreadCounter {
public:
    static Result<ThreadCounter> open(Builder event, Kernel& kernel = Kernel::system());

    Result<> enable() { return counter_.enable(); }
    Result<> disable() { return counter_.disable(); }
    Result<> reset() { return counter_.reset(); }
    /// `read_in_user_space`, or else read(2).
    Result<Reading> read() const;
    /// With rdpmc. Nothing on another thread, for a software event, while the counter is off the
    /// hardware, on a CPU with several kinds of core, or where the kernel forbids it. Where the
    /// kernel offers no clock for user space, as in many virtual machines, the times are those of
    /// when the thread last came onto its CPU.
    std::optional<Reading> read_in_user_space() const noexcept;

private:
    ThreadCounter(Counter counter, Kernel& kernel)
        : counter_(std::move(counter)), kernel_(&kernel) {}

    Counter counter_;
    Kernel* kernel_;
    const volatile perf_event_mmap_page* page_ = nullptr;
    std::thread::id owner_ = std::this_thread::get_id();
};

}  // namespace sonde::perf
