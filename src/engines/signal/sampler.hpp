#pragma once

#include <ucontext.h>

#include "engines/local/leases.hpp"
#include "engines/local/process.hpp"
#include "engines/local/ring.hpp"
#include "engines/signal/code_map.hpp"

/// Taking a sample inside a signal handler, and what handlers share with the worker for that.
namespace sonde::engines::signal {

constexpr size_t kMaxFrames = 16384;

/// A record in the ring is this, the frames from the leaf on, and the thread's packed labels.
struct SampleHeader {
    Nanoseconds time = 0;
    Nanoseconds weight = 0;
    /// Of the CodeMap that the frames were checked against.
    uint64_t version = 0;
    uint32_t tid = 0;
    uint32_t cpu = 0;
    uint32_t frame_count = 0;
    unwind::End end = unwind::End::kRoot;
    /// Empty in most samples.
    local::ThreadName name{};
};

struct Exchange {
    /// Null while nothing is sampled. A handler uses it only while it holds a lease.
    std::atomic<const CodeMap*> map = nullptr;
    local::LeasePool leases;
    local::RecordRing samples{kMiB};
    /// A handler has met code that the map does not show.
    std::atomic<bool> is_stale = false;
    /// Scans in a row that found nothing new, as when callers' addresses are junk.
    std::atomic<uint32_t> futile_scans = 0;
    /// For a better map.
    local::Requests requests;
};
extern constinit Exchange exchange;

/// Maps the memory that handlers work in. False if there is none.
bool prepare_sampler() noexcept;
void reset_sampler_after_fork() noexcept;

/// Walks the interrupted stack, and puts it in the ring. It runs on a stack of its own, so all
/// signals must be blocked. Signal-safe, but it changes errno.
void take_sample(const ucontext_t& context, Nanoseconds weight) noexcept;

}  // namespace sonde::engines::signal
