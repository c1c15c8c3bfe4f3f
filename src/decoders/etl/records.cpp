#include "decoders/etl/records.hpp"

#include "base/utf16.hpp"
#include "decoders/etl/replay.hpp"
#include "decoders/etl/xpress.hpp"

namespace sonde::etl {
namespace {

struct BufferHeader {
    uint32_t size;
    std::array<uint32_t, 9> unused;
    uint16_t cpu;
    std::array<uint16_t, 3> logger;
    /// With this header, and after expansion.
    uint32_t used;
    uint16_t flags;
    std::array<uint16_t, 9> rest;
};
static_assert(sizeof(BufferHeader) == 72);
constexpr uint16_t kCompressed = 0x40;

/// An event's third byte, for 32 and for 64 bits.
enum HeaderType : uint8_t {
    kSystem32 = 0x01,
    kSystem64 = 0x02,
    kCompact32 = 0x03,
    kCompact64 = 0x04,
    kClassic32 = 0x0a,
    kBrief32 = 0x10,
    kBrief64 = 0x11,
    kModern32 = 0x12,
    kModern64 = 0x13,
    kClassic64 = 0x14,
};

bool is_kernels(uint8_t type) {
    return (type >= kSystem32 && type <= kCompact64) || type == kBrief32 || type == kBrief64;
}

void read_owner(ByteReader& reader, Record& record) {
    record.tid = reader.read<uint32_t>();
    record.pid = reader.read<uint32_t>();
    record.ticks = reader.read<uint64_t>();
}

void read_kernel_header(ByteReader& reader, uint8_t type, Record& record) {
    auto [version, extras, kind, marker, size_low, size_high, opcode, group] =
        reader.read<std::array<uint8_t, 8>>();
    record.descriptor.version = version;
    record.descriptor.opcode = opcode;
    record.group = group;
    if (type == kBrief32 || type == kBrief64) {
        record.ticks = reader.read<uint64_t>();
    } else {
        read_owner(reader, record);
        if (type <= kSystem64) reader.take(8);
    }
    // Up to seven values of hardware counters, and the index of a precise sample.
    reader.take(8 * ((extras & 7U) + (extras >> 7)));
}

void read_classic_header(ByteReader& reader, Record& record) {
    record.kind = Record::Kind::kClassic;
    reader.take(4);
    record.descriptor.opcode = reader.read<std::array<uint8_t, 4>>()[0];
    read_owner(reader, record);
    record.guid = reader.read<Guid>();
    reader.take(8);
}

void read_modern_header(ByteReader& reader, Record& record) {
    constexpr uint16_t kHasExtensions = 1;
    constexpr uint16_t kIsText = 4;
    constexpr uint16_t kSchema = 11;
    constexpr uint16_t kProviderTraits = 12;
    record.kind = Record::Kind::kModern;
    uint16_t flags = reader.read<std::array<uint16_t, 4>>()[2];
    read_owner(reader, record);
    record.guid = reader.read<Guid>();
    record.descriptor = reader.read<Descriptor>();
    reader.take(24);  // CPU times and the activity.
    record.is_text = (flags & kIsText) != 0;
    for (bool has_more = (flags & kHasExtensions) != 0; has_more && reader.ok();) {
        auto [size, type, link, data_size] = reader.read<std::array<uint16_t, 4>>();
        Bytes data = ByteReader(reader.take(uint64_t{size} - 8)).take(data_size);
        if (type == kSchema) record.schema = data;
        if (type == kProviderTraits) record.provider_traits = data;
        has_more = (link & 1) != 0;
    }
}

/// False if they stop making sense before the end.
bool read_events(Bytes events, uint16_t cpu, const std::function<void(const Record&)>& take) {
    while (events.size() >= 8 && ByteReader(events).read<uint32_t>() != UINT32_MAX) {
        uint8_t type = events[2];
        size_t size = ByteReader(events).read<std::array<uint16_t, 3>>()[is_kernels(type) ? 2 : 0];
        if (size < 8 || size > events.size()) return false;
        ByteReader reader(events.first(size));
        events = events.subspan(std::min((size + 7) / 8 * 8, events.size()));
        bool is_narrow = type == kSystem32 || type == kCompact32 || type == kBrief32 ||
                         type == kClassic32 || type == kModern32;
        Record record{.pointer_size = static_cast<uint8_t>(is_narrow ? 4 : 8), .cpu = cpu};
        if (is_kernels(type)) {
            read_kernel_header(reader, type, record);
        } else if (type == kClassic32 || type == kClassic64) {
            read_classic_header(reader, record);
        } else if (type == kModern32 || type == kModern64) {
            read_modern_header(reader, record);
        } else {
            continue;
        }
        record.payload = reader.take(reader.remaining());
        if (!reader.ok()) return false;
        take(record);
    }
    return true;
}

}  // namespace

std::string guid_text(const Guid& guid) {
    // Its first three fields are little-endian.
    Guid turned = guid;
    for (auto [from, until] : {std::pair{0, 4}, {4, 6}, {6, 8}})
        std::reverse(turned.begin() + from, turned.begin() + until);
    std::string digits = to_hex(turned);
    for (size_t dash : {8, 13, 18, 23}) digits.insert(dash, 1, '-');
    return digits;
}

std::string Payload::wide_text(size_t most) {
    std::u16string text;
    while (remaining() >= 2 && text.size() < most) {
        auto unit = read<char16_t>();
        if (unit == 0) break;
        text += unit;
    }
    return from_utf16(text);
}

bool recognizes(std::string_view head) {
    // The first event is the log's header, which has the group and the opcode 0.
    ByteReader reader(as_bytes(head));
    auto buffer = reader.read<BufferHeader>();
    auto event = reader.read<std::array<uint8_t, 8>>();
    return reader.ok() && buffer.size > sizeof buffer && buffer.size <= kMaxBufferSize &&
           (event[2] == kSystem32 || event[2] == kSystem64) && event[3] == 0xc0 && event[6] == 0 &&
           event[7] == 0;
}

Result<Ending> read_records(Input& input, const std::function<void(const Record&)>& take) {
    Ending ending;
    Buffer stored;
    Buffer expanded;
    uint64_t allowance = kMaxBufferSize;
    for (; !ending.is_cut; ending.buffers++) {
        SONDE_ASSIGN(Buffer start, read_up_to(input, sizeof(BufferHeader)));
        auto header = ByteReader(start).read<BufferHeader>();
        // A file that was set aside in advance ends in zeros.
        if (header.size == 0) {
            ending.is_cut = !start.empty() && start.size() < sizeof header;
            break;
        }
        if (std::min(header.size, header.used) < sizeof header ||
            std::max(header.size, header.used) > kMaxBufferSize) {
            ending.damaged_buffers++;
            ending.is_cut = true;
            break;
        }
        stored.resize(header.size - sizeof header);
        SONDE_ASSIGN(size_t size, input.read(stored));
        ending.is_cut = size < stored.size();
        size_t used = header.used - sizeof header;
        Bytes events = Bytes(stored).first(size);
        if ((header.flags & kCompressed) != 0) {
            allowance += kMaxExpansion * header.size;
            if (used > allowance) return fail("it expands over {} times", kMaxExpansion);
            allowance -= used;
            expanded.resize(used);
            events = Bytes(expanded).first(expand_xpress(events, expanded));
        }
        bool is_whole =
            read_events(events.first(std::min(used, events.size())), header.cpu, take) &&
            events.size() >= used;
        ending.damaged_buffers += is_whole || ending.is_cut ? 0 : 1;
    }
    return ending;
}

}  // namespace sonde::etl
