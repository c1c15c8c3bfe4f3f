#pragma once

#include "unwind/frame.hpp"

namespace sonde::unwind::go {

/// Go runs its runtime, C code and the vDSO on a thread's own stack, which it calls g0, and all
/// else on the stacks of goroutines. This takes one walk across those switches.
/// Signal-safe.
class Switches {
public:
    /// As `step_exactly`, for a recipe that has a `stack_switch`.
    std::optional<WalkEnd> step(const Recipe& recipe, RegisterRoles roles, const Frame& frame,
                                Registers& caller) noexcept;

private:
    /// The walk has passed the scheduler, so the thread's goroutine is no longer the one that
    /// called.
    bool is_in_scheduler_ = false;
};

}  // namespace sonde::unwind::go
