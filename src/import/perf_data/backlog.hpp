#pragma once

#include <functional>
#include <memory>

#include "os/files/file.hpp"

namespace sonde::perf_data {

/// Puts records in time order. perf copies one CPU's ring after another, and marks each round: all
/// that is as old as one round's newest record has been written by the end of the next.
///
/// Records beyond a limit wait on disk, since rings can be large and some files mark no rounds.
class Backlog {
public:
    using Take = std::function<void(Bytes record, Index event, Nanoseconds time)>;

    /// Where a record can be read again. The file may be null.
    struct Home {
        const File* file = nullptr;
        FileOffset offset{};
    };

    explicit Backlog(uint64_t memory_limit) : free_memory_(memory_limit) {}

    /// The time 0 comes before all others.
    Result<> add(Bytes record, Index event, Nanoseconds time, Home home);
    Result<> finish_round(const Take& take);
    Result<> finish(const Take& take) { return release(INT64_MAX, take); }
    /// Of all that was ever added, but for 0.
    Nanoseconds earliest() const { return newest_ != 0 ? earliest_ : 0; }

private:
    struct Entry {
        Nanoseconds time = 0;
        Index event = 0;
        uint16_t size = 0;
        Home home;
        std::unique_ptr<uint8_t[]> bytes;
    };
    Result<> release(Nanoseconds until, const Take& take);

    uint64_t free_memory_;
    std::vector<Entry> entries_;
    std::optional<File> spill_;
    uint64_t spill_size_ = 0;
    size_t spilled_ = 0;
    Buffer scratch_;
    Nanoseconds earliest_ = INT64_MAX;
    Nanoseconds newest_ = 0;
    Nanoseconds newest_of_last_round_ = 0;
};

}  // namespace sonde::perf_data
