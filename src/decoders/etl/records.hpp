#pragma once

#include <array>
#include <functional>

#include "base/byte_reader.hpp"
#include "base/stream.hpp"

namespace sonde::etl {

/// As it lies in a file.
using Guid = std::array<uint8_t, 16>;
/// In the usual spelling, without braces.
std::string guid_text(const Guid& guid);

/// An EVENT_DESCRIPTOR.
struct Descriptor {
    uint16_t id;
    uint8_t version;
    uint8_t channel;
    uint8_t level;
    uint8_t opcode;
    uint16_t task;
    uint64_t keywords;
};

/// One event, whichever header it has. Its bytes are valid during the call that gets it.
struct Record {
    enum class Kind : uint8_t {
        kKernel,   // known by `group` and `descriptor.opcode`
        kClassic,  // by `guid` and `descriptor.opcode`
        kModern,   // by `guid` and `descriptor.id`
    };
    Kind kind = Kind::kKernel;
    uint8_t pointer_size = 8;
    uint8_t group = 0;
    uint16_t cpu = 0;
    Descriptor descriptor{};
    Guid guid{};
    /// Of whoever logged it.
    uint32_t pid = UINT32_MAX;
    uint32_t tid = UINT32_MAX;
    /// By the log's clock.
    uint64_t ticks = 0;
    Bytes payload;
    /// Only a modern one has these.
    bool is_text = false;
    Bytes schema;
    Bytes provider_traits;
};

/// Reads a payload's fields in order.
class Payload : public ByteReader {
public:
    explicit Payload(const Record& record) : Payload(record.payload, record.pointer_size) {}
    Payload(Bytes bytes, size_t pointer_size) : ByteReader(bytes), pointer_size_(pointer_size) {}

    uint32_t word() { return read<uint32_t>(); }
    uint64_t pointer() { return pointer_size_ == 8 ? read<uint64_t>() : word(); }
    void skip_pointers(size_t count) { take(count * pointer_size_); }
    /// UTF-16, up to a NUL, the end, or so many units.
    std::string wide_text(size_t most = SIZE_MAX);

private:
    size_t pointer_size_;
};

/// How far a log could be read.
struct Ending {
    uint64_t buffers = 0;
    bool is_cut = false;
    /// Buffers that could not be parsed, in whole or in part.
    uint64_t damaged_buffers = 0;
};

constexpr uint64_t kMaxBufferSize = 64 * kMiB;
constexpr uint64_t kMaxExpansion = 500;

/// Gives each event in the order of the file, which is not that of time.
Result<Ending> read_records(Input& input, const std::function<void(const Record&)>& take);

}  // namespace sonde::etl
