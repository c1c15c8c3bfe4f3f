#pragma once

#if defined(_MSC_VER)
#include <intrin.h>
#elif defined(__x86_64__)
#include <x86gprintrin.h>
#endif

#include <atomic>

#include "os/clock.hpp"

namespace sonde::in_process {

/// Timestamps changes of labels, so that they can be matched with samples that the kernel took.
/// Reads the time stamp counter if that is the kernel's clock source, which is twice as fast as
/// clock_gettime. Reads no clock at all while no such samples are taken.
class LabelClock {
public:
    /// Starts stamping, until it is destroyed. There is one at a time.
    LabelClock();
    LabelClock(const LabelClock&) = delete;
    LabelClock& operator=(const LabelClock&) = delete;
    ~LabelClock() { stop(); }
    static void stop() noexcept { source.store(Source::kNone); }

    /// Returns 0, the earliest stamp, while no LabelClock exists. Signal-safe.
    static uint64_t stamp() noexcept {
        Source now = source.load(std::memory_order_relaxed);
        if (now == Source::kNone) return 0;
        return now == Source::kCounter ? read_counter() : static_cast<uint64_t>(monotonic_now());
    }

    /// Call it before converting a batch of recent times.
    void calibrate();
    uint64_t stamp_at(Nanoseconds time) const;

private:
    enum class Source : uint8_t { kNone, kCounter, kMonotonic };
    struct Reading {
        Nanoseconds time = 0;
        uint64_t stamp = 0;
    };
    static Reading read_both();
    static uint64_t read_counter() noexcept {
#if defined(__aarch64__)
        uint64_t ticks = 0;
        asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
        return ticks;
#else
        return __rdtsc();
#endif
    }

    static constinit inline std::atomic<Source> source = Source::kNone;
    Reading last_;
    double stamps_per_nanosecond_ = 1;
};

}  // namespace sonde::in_process
