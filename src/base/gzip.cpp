#include "base/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <cstdlib>

namespace sonde {
namespace {

constexpr int kGzipWindow = MAX_WBITS + 16;
constexpr size_t kBufferSize = 64 * kKiB;
// Level 6 makes a profile a fifth smaller, and takes three times as long.
constexpr int kLevel = 3;
constexpr int kMemoryLevel = 8;
constexpr uint64_t kLargestDeflateRatio = 1032;

/// zlib's own call of malloc would go to the heap of libsonde's host.
z_stream new_stream() {
    z_stream stream{};
    stream.zalloc = [](void* /*unused*/, uInt count, uInt size) {
        return std::malloc(size_t{count} * size);
    };
    stream.zfree = [](void* /*unused*/, void* memory) { std::free(memory); };
    return stream;
}

class Deflater final : public Output {
public:
    explicit Deflater(Output& output) : output_(output) {
        deflateInit2(&stream_, kLevel, Z_DEFLATED, kGzipWindow, kMemoryLevel, Z_DEFAULT_STRATEGY);
    }
    Deflater(const Deflater&) = delete;
    Deflater& operator=(const Deflater&) = delete;
    ~Deflater() override { deflateEnd(&stream_); }

    Result<> write(Bytes bytes) override { return pump(bytes, Z_NO_FLUSH); }
    Result<> finish() { return pump({}, Z_FINISH); }

private:
    Result<> pump(Bytes bytes, int mode) {
        stream_.next_in = bytes.data();
        stream_.avail_in = static_cast<uInt>(bytes.size());
        do {
            stream_.next_out = buffer_.data();
            stream_.avail_out = kBufferSize;
            if (deflate(&stream_, mode) == Z_STREAM_ERROR)
                return fail("cannot compress: no memory");
            SONDE_TRY(output_.write(Bytes(buffer_).first(kBufferSize - stream_.avail_out)));
        } while (stream_.avail_out == 0);
        return {};
    }

    Output& output_;
    z_stream stream_ = new_stream();
    Buffer buffer_ = Buffer(kBufferSize);
};

class Inflater final : public Input {
public:
    explicit Inflater(Input& input) : input_(input) { inflateInit2(&stream_, kGzipWindow); }
    Inflater(const Inflater&) = delete;
    Inflater& operator=(const Inflater&) = delete;
    ~Inflater() override { inflateEnd(&stream_); }

    bool is_cut() const { return is_cut_; }

    Result<size_t> read(std::span<uint8_t> into) override {
        stream_.next_out = into.data();
        stream_.avail_out = static_cast<uInt>(into.size());
        while (stream_.avail_out > 0) {
            if (stream_.avail_in == 0) {
                SONDE_ASSIGN(size_t size, input_.read(buffer_));
                if (size == 0 && between_members_) break;
                stream_.next_in = buffer_.data();
                stream_.avail_in = static_cast<uInt>(size);
                consumed_ += size;
            }
            int status = inflate(&stream_, Z_NO_FLUSH);
            between_members_ = status == Z_STREAM_END;
            if (between_members_) {
                inflateReset(&stream_);
            } else if (status == Z_BUF_ERROR) {
                is_cut_ = true;
                break;
            } else if (status != Z_OK) {
                return fail("its gzip data is damaged ({})",
                            stream_.msg ? stream_.msg : "no memory");
            }
        }
        size_t size = into.size() - stream_.avail_out;
        produced_ += size;
        if (produced_ > kGzipFreeSize && produced_ / kMaxGzipRatio > consumed_) {
            return fail(
                "it expands to over {} times its size, which no profile does. If you trust "
                "it, gunzip it first",
                kMaxGzipRatio);
        }
        return size;
    }

private:
    Input& input_;
    z_stream stream_ = new_stream();
    Buffer buffer_ = Buffer(kBufferSize / 8);
    uint64_t consumed_ = 0;
    uint64_t produced_ = 0;
    bool is_cut_ = false;
    bool between_members_ = false;
};

}  // namespace

bool is_gzip(Bytes head) { return as_text(head).starts_with("\x1f\x8b"); }

Result<> write_gzip(Output& output, const std::function<Result<>(Output&)>& write) {
    Deflater deflater(output);
    SONDE_TRY(write(deflater));
    return deflater.finish();
}

Result<> read_gzip(Input& input, const std::function<Result<>(Input&)>& read) {
    Inflater inflater(input);
    Result<> status = read(inflater);
    return inflater.is_cut() ? fail("the file is truncated: its gzip data ends early") : status;
}

Result<Buffer> inflate_exactly(Bytes compressed, uint64_t size) {
    if (size / kLargestDeflateRatio <= compressed.size() &&
        std::max<uint64_t>(size, compressed.size()) < UINT32_MAX) {
        // One byte more, since zlib takes no empty buffer.
        Buffer bytes(size + 1);
        z_stream stream = new_stream();
        stream.next_in = compressed.data();
        stream.avail_in = static_cast<uInt>(compressed.size());
        stream.next_out = bytes.data();
        stream.avail_out = static_cast<uInt>(bytes.size());
        bool is_whole = inflateInit(&stream) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
        inflateEnd(&stream);
        bytes.pop_back();
        if (is_whole && stream.total_out == size) return bytes;
    }
    return fail("its compressed data is damaged");
}

}  // namespace sonde
