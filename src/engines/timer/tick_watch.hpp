#pragma once

#include <optional>

#include "base/units.hpp"

namespace sonde::engines::timer {

/// Finds a moment at which a running process is very unlikely to be inside a system call: just
/// after a tick has found it in user mode, as the ticks before it did.
///
/// Used for a process's first stop when none of its threads is blocked in a call that is harmless
/// to interrupt.
class TickWatch {
public:
    explicit TickWatch(uint32_t pid) : pid_(pid) {}

    /// When to call `watch`, which is just before a tick. 0 unless `prepare` has planned that.
    Nanoseconds due() const { return due_; }
    /// Plans to watch the next tick, if the last ticks found the process in user mode. A process on
    /// our own CPU needs no early wake-up, since we preempt it when we wake at the tick.
    void prepare(bool shares_our_cpu);
    /// Spins until the tick. True if the process is to be interrupted at once.
    bool watch();

private:
    struct Ticks {
        Nanoseconds user = 0;
        Nanoseconds kernel = 0;
    };
    Ticks read_ticks() const;

    uint32_t pid_;
    Nanoseconds tick_at_ = 0;
    Nanoseconds due_ = 0;
    /// The process's clocks as of the last tick that found it in the kernel, and as of `prepare`.
    std::optional<Ticks> last_in_kernel_;
    Ticks before_;
};

}  // namespace sonde::engines::timer
