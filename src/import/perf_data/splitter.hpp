#pragma once

#include <functional>
#include <memory>

#include "base/stream.hpp"
#include "sonde/perf/record.hpp"

namespace sonde::perf_data {

/// Cuts a stream of bytes into records.
class Splitter {
public:
    /// Gets a record and its place in the stream. Returns how many bytes after it are no records.
    using Take = std::function<Result<uint64_t>(const perf::Record& record, uint64_t position)>;

    /// Where the next bytes go. Never empty.
    std::span<uint8_t> free_space();
    /// So many have been put there. Passes on each record that is now whole.
    Result<> filled(size_t size, const Take& take);

    /// Of the first record that has not been passed on.
    uint64_t position() const { return position_; }
    /// A record's size is impossible, so nothing after it can be found.
    bool is_damaged() const { return is_damaged_; }
    bool is_between_records() const { return start_ == end_ && to_skip_ == 0; }

private:
    /// Small enough to stay in the CPU's cache.
    Buffer buffer_ = Buffer(256 * kKiB);
    size_t start_ = 0;
    size_t end_ = 0;
    uint64_t position_ = 0;
    uint64_t to_skip_ = 0;
    bool is_damaged_ = false;
};

/// The records within perf's compressed ones, which are all one zstd stream.
class Unpacker {
public:
    Unpacker();
    Unpacker(const Unpacker&) = delete;
    Unpacker& operator=(const Unpacker&) = delete;
    ~Unpacker();

    Result<> feed(Bytes compressed, const Splitter::Take& take);
    bool is_damaged() const { return is_damaged_ || splitter_.is_damaged(); }

private:
    struct Stream;
    std::unique_ptr<Stream> stream_;
    Splitter splitter_;
    uint64_t bytes_fed_ = 0;
    uint64_t records_ = 0;
    bool is_damaged_ = false;
};

inline perf::Record view_record(Bytes bytes) {
    perf::SplitBytes all{bytes, {}};
    return {all.load<perf_event_header>(0), all};
}

}  // namespace sonde::perf_data
