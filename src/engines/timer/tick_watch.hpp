#pragma once

#include <optional>

#include "base/units.hpp"

namespace sonde::engines::timer {

/// Finds a moment at which a running process is very unlikely to be inside a system call: just
/// after a tick has found it in user mode, as the ticks before it did.
///
/// It serves for the first stop of a process none of whose threads waits where a stop is harmless.
class TickWatch {
public:
    explicit TickWatch(uint32_t pid) : pid_(pid) {}

    /// When to call `watch`, which is just before a tick. 0 unless `prepare` has planned that.
    Nanoseconds due() const { return due_; }
    /// Plans for the next tick, if the last ones promise well. A process on our own CPU stands
    /// still from the tick at which we wake.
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
    /// As of the last tick in the kernel, and as of `prepare`.
    std::optional<Ticks> last_in_kernel_;
    Ticks before_;
};

}  // namespace sonde::engines::timer
