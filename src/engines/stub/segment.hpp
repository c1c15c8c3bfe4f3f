#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>

#include "engines/stub/protocol.hpp"
#include "os/files/file.hpp"

namespace sonde::engines::stub {

/// A thread that waits inside its signal handler, so that its memory can be read.
struct Parked {
    uint32_t pid = 0;
    uint32_t tid = 0;
    /// The full register set, as it was when the timer's signal arrived.
    unwind::Registers registers;
    /// The CPU time that its timer has counted since its last signal.
    Nanoseconds weight = 0;

    ParkingSlot* slot = nullptr;
    uint32_t state = 0;

    /// Resumes the thread. False if its wait has already timed out, which invalidates what was
    /// read.
    bool release() const;
};

/// The recorder's end of one piece of shared memory.
class Segment {
public:
    /// Takes an empty file, and fills in the settings' token.
    static Result<std::unique_ptr<Segment>> create(Handle file, Settings settings);
    Segment(Handle file, Shared& shared, uint64_t token)
        : file_(std::move(file)), shared_(shared), token_(token) {}
    Segment(const Segment&) = delete;
    Segment& operator=(const Segment&) = delete;
    ~Segment();

    Shared& shared() const { return shared_; }
    int descriptor() const { return file_.get(); }
    uint64_t token() const { return token_; }

    /// `drain` passes the committed records that are numbered below `end` to `read`, in order, and
    /// then zeroes them. A writer may change a body while it is being read. Returns the number of
    /// records.
    using Reader = std::function<void(const RecordHeader& header, Bytes body)>;
    size_t drain(uint64_t end, const Reader& read);
    bool has_records() const { return shared_.sequence != drained_to_; }
    /// Unlocks each lane that a program which is no longer running has held since the previous
    /// call.
    void reclaim_lanes(const std::function<bool(uint64_t program)>& is_running);

    /// Never blocks.
    std::optional<Parked> next_parked();

    /// Returns once a stub wakes the recorder through any of the segments, or after `timeout`.
    static void wait(std::span<const std::unique_ptr<Segment>> segments, Nanoseconds timeout);

private:
    struct Found {
        RecordHeader header;
        Bytes body;
    };
    void find_records(size_t lane, uint64_t end);
    void empty_lane(size_t lane, uint32_t wiped);

    Handle file_;
    Shared& shared_;
    uint64_t token_;
    uint64_t drained_to_ = 0;
    /// For each lane, where its next record starts.
    std::array<uint32_t, kLaneCount> read_{};
    std::array<uint64_t, kLaneCount> last_holders_{};
    std::vector<Found> found_;
};

/// The struct at the start of `body`, if the record is of that kind.
template <class Record>
std::optional<Record> record_in(const RecordHeader& header, Bytes body) {
    Record record;
    if (header.kind != Record::kKind || body.size() < sizeof record) return std::nullopt;
    std::memcpy(&record, body.data(), sizeof record);
    return record;
}

/// The program can write anything to the shared memory.
inline Nanoseconds bounded_weight(Nanoseconds weight) {
    return std::clamp<Nanoseconds>(weight, 0, 3600 * kSecond);
}

void wake_all(const std::atomic<uint32_t>& futex);

}  // namespace sonde::engines::stub
