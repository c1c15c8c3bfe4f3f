#pragma once

#include "sonde/perf/split_bytes.hpp"
#include "sonde/result.hpp"

namespace sonde::perf {

/// One counter's state. Times are in nanoseconds. Fields that `read_format` leaves out are zero.
struct Reading {
    /// What it counted during `time_running`.
    uint64_t raw_count = 0;
    uint64_t time_enabled = 0;
    /// Less than `time_enabled` where the kernel has shared the hardware among too many events.
    uint64_t time_running = 0;
    uint64_t id = 0;
    uint64_t lost = 0;

    /// The count, scaled up to all of `time_enabled`. Fails with Cause::kNeverRan if there is
    /// nothing to scale.
    Result<uint64_t> value() const;
    bool is_scaled() const noexcept { return time_running < time_enabled; }

    /// Adds the same event on another thread or CPU.
    Reading& operator+=(const Reading& other) noexcept {
        raw_count += other.raw_count;
        time_enabled += other.time_enabled;
        time_running += other.time_running;
        lost += other.lost;
        return *this;
    }
    /// What happened since an earlier reading. No field goes below zero.
    Reading operator-(const Reading& earlier) const noexcept {
        auto since = [&](uint64_t Reading::* field) {
            return this->*field - std::min(this->*field, earlier.*field);
        };
        return {since(&Reading::raw_count), since(&Reading::time_enabled),
                since(&Reading::time_running), id, since(&Reading::lost)};
    }
};

/// A view of a `struct read_format`: one reading, or with PERF_FORMAT_GROUP one for each member.
struct Readings {
    SplitBytes bytes;
    uint64_t format = 0;

    /// The bytes that so many readings take.
    static size_t size_for(uint64_t format, size_t count) noexcept;
    size_t size() const noexcept;
    Reading operator[](size_t index) const noexcept;
};

}  // namespace sonde::perf
