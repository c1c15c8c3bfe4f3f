#pragma once

#include "base/error.hpp"
#include "base/units.hpp"

namespace sonde {

/// Bytes that are read once, in order.
class Input {
public:
    virtual ~Input() = default;
    /// Fills `into`, or as much of it as there is before the end. Returns the count.
    virtual Result<size_t> read(std::span<uint8_t> into) = 0;
};

/// Somewhere to write bytes in order.
class Output {
public:
    virtual ~Output() = default;
    /// Writes all of `bytes`.
    virtual Result<> write(Bytes bytes) = 0;
};

class MemoryInput final : public Input {
public:
    explicit MemoryInput(Bytes bytes) : bytes_(bytes) {}
    Result<size_t> read(std::span<uint8_t> into) override;

private:
    Bytes bytes_;
};

class MemoryOutput final : public Output {
public:
    Result<> write(Bytes more) override;
    Buffer bytes;
};

/// An Input whose first bytes can be looked at without consuming them, even if it is a pipe.
class PeekedInput final : public Input {
public:
    explicit PeekedInput(Input& source) : source_(source) {}
    /// Up to `size` bytes from the start. Call it before `read`.
    Result<Bytes> peek(size_t size);
    Result<size_t> read(std::span<uint8_t> into) override;

private:
    Input& source_;
    Buffer head_;
    MemoryInput unread_{{}};
};

/// Reads to the end or to `limit` bytes, whichever comes first. Memory grows with what arrives,
/// so a false length in a file costs nothing.
Result<Buffer> read_up_to(Input& input, uint64_t limit);

/// Gathers small pieces of text into large writes. The first error is kept for `finish`.
class TextWriter {
public:
    explicit TextWriter(Output& output) : output_(output) {}

    TextWriter& operator<<(std::string_view text) {
        pending_ += text;
        if (pending_.size() >= kBatch) flush();
        return *this;
    }

    Result<> finish();

private:
    static constexpr size_t kBatch = 64 * kKiB;
    void flush();

    Output& output_;
    std::string pending_;
    Result<> status_;
};

}  // namespace sonde
