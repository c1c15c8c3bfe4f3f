#pragma once

#include <functional>
#include <memory>

#include "engines/stub/protocol.hpp"
#include "os/files/file.hpp"

namespace sonde::engines::stub {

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

    /// Passes on the whole records that are numbered below `end`, in their order, and then wipes
    /// them. A writer may change a body while it is being read. Returns how many there were.
    using Reader = std::function<void(const RecordHeader& header, Bytes body)>;
    size_t drain(uint64_t end, const Reader& read);
    bool has_records() const { return shared_.sequence != drained_to_; }
    /// Frees the lanes that were held at the last call too, by a program that is not running.
    void reclaim_lanes(const std::function<bool(uint64_t program)>& is_running);

    /// Returns once a stub rings the bell of any of them, or after `timeout`.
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

void wake_all(const std::atomic<uint32_t>& futex);

}  // namespace sonde::engines::stub
