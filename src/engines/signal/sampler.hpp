#pragma once

#include "in_process/walking/walk.hpp"

/// Taking a sample inside a signal handler, and what handlers share with the worker for that.
namespace sonde::engines::signal {

/// A record in the ring is this, the frames from the leaf on, and the thread's packed labels.
struct SampleHeader {
    Nanoseconds time = 0;
    Nanoseconds weight = 0;
    /// How long the walk took.
    Nanoseconds cost = 0;
    in_process::Walked stack;
    uint32_t tid = 0;
    uint32_t cpu = 0;
    /// The CPU time accumulated while the signal was blocked, so the sample has no stack.
    bool was_blocked = false;
    /// Empty in most samples.
    in_process::ThreadName name{};
};

extern constinit in_process::Exchange exchange;

void reset_sampler_after_fork() noexcept;

/// Walks the interrupted stack, and puts it in the ring. It runs on a stack of its own, so all
/// signals must be blocked. Signal-safe.
void take_sample(const ucontext_t& context, Nanoseconds weight, bool was_blocked) noexcept;

}  // namespace sonde::engines::signal
