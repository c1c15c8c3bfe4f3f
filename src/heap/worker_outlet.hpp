#pragma once

#include "heap/registry.hpp"
#include "in_process/walking/exchange.hpp"

/// How the host's threads report their samples to the library's worker thread.
namespace sonde::heap {

/// A record in the ring is this, the frames from the leaf on, and the thread's packed labels.
struct SampleHeader {
    uint64_t id = 0;
    Nanoseconds time = 0;
    uint64_t size = 0;
    in_process::Walked stack;
    uint32_t tid = 0;
    Kind kind = Kind::kMalloc;
    in_process::ThreadName name{};
};

extern constinit in_process::Exchange exchange;

/// For the worker: moves the queued changes into `into`, and returns the ring's end at that moment.
uint64_t take_changes(std::vector<Change>& into);
/// Forgets every block and sample. There must be no worker.
void forget_samples() noexcept;
void reset_outlet_after_fork() noexcept;

}  // namespace sonde::heap
