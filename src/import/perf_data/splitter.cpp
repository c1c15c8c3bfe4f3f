#include "import/perf_data/splitter.hpp"

#include <zstd.h>

namespace sonde::perf_data {

std::span<uint8_t> Splitter::free_space() {
    std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
    end_ -= std::exchange(start_, 0);
    return std::span(buffer_).subspan(end_);
}

Result<> Splitter::filled(size_t size, const Take& take) {
    end_ += size;
    while (!is_damaged_) {
        size_t skipped = std::min<uint64_t>(to_skip_, end_ - start_);
        to_skip_ -= skipped;
        start_ += skipped;
        position_ += skipped;
        Bytes rest = Bytes(buffer_).subspan(start_, end_ - start_);
        size_t record_size = view_record(rest).header.size;
        if (rest.size() < std::max(record_size, sizeof(perf_event_header))) break;
        is_damaged_ = record_size < sizeof(perf_event_header);
        if (is_damaged_) break;
        SONDE_ASSIGN(to_skip_, take(view_record(rest.first(record_size)), position_));
        to_skip_ = std::min<uint64_t>(to_skip_, INT64_MAX) + record_size;
    }
    return {};
}

struct Unpacker::Stream {
    std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

Unpacker::Unpacker() : stream_(std::make_unique<Stream>()) {}
Unpacker::~Unpacker() = default;

Result<> Unpacker::feed(Bytes compressed, const Splitter::Take& take) {
    // A real record's time alone takes more than a byte.
    constexpr uint64_t kRecordsPerByte = 4;
    constexpr uint64_t kAlwaysAllowed = 10'000;
    bytes_fed_ += compressed.size();
    Splitter::Take counted = [&](const perf::Record& record,
                                 uint64_t position) -> Result<uint64_t> {
        if (++records_ <= kAlwaysAllowed + kRecordsPerByte * bytes_fed_)
            return take(record, position);
        return fail("it unpacks to over {} records for each byte", kRecordsPerByte);
    };
    ZSTD_inBuffer input{compressed.data(), compressed.size(), 0};
    for (bool has_more = true; has_more && !is_damaged();) {
        std::span<uint8_t> space = splitter_.free_space();
        ZSTD_outBuffer output{space.data(), space.size(), 0};
        is_damaged_ =
            ZSTD_isError(ZSTD_decompressStream(stream_->context.get(), &output, &input)) != 0;
        SONDE_TRY(splitter_.filled(output.pos, counted));
        has_more = input.pos < input.size || output.pos == output.size;
    }
    return {};
}

}  // namespace sonde::perf_data
