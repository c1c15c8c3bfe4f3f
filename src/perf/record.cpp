#include "sonde/perf/record.hpp"

#include <array>

#include "perf/abi.hpp"

namespace sonde::perf {
namespace {

/// In the order in which they end every record but a sample.
constexpr uint64_t kTrailerFromTime = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                      PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
constexpr uint64_t kTrailer = PERF_SAMPLE_TID | kTrailerFromTime;
/// Those that start a sample, and have fixed sizes.
constexpr uint64_t kLeading = kTrailer | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD;

/// Reads a record's fields in order. Past the end it gives zeros, and `ok()` turns false.
class Fields {
public:
    explicit Fields(const SplitBytes& bytes, size_t start = sizeof(perf_event_header)) noexcept
        : bytes_(bytes), position_(start) {}

    bool ok() const noexcept { return position_ <= bytes_.size(); }

    template <class T = uint64_t>
    T peek() const noexcept {
        return bytes_.load<T>(position_);
    }
    template <class T = uint64_t>
    T next() noexcept {
        position_ += sizeof(T);
        return bytes_.load<T>(position_ - sizeof(T));
    }
    uint32_t half() noexcept { return next<uint32_t>(); }

    SplitBytes take(uint64_t count, size_t unit = 1) noexcept {
        size_t size = clipped(count) * unit;
        position_ += size;
        return bytes_.slice(position_ - size, size);
    }
    template <class T = uint64_t>
    SplitArray<T> array(uint64_t count) noexcept {
        return {take(count, sizeof(T))};
    }

    SplitBytes text() const noexcept {
        size_t size = 0;
        while (bytes_.load<char>(position_ + size) != 0) size++;
        return bytes_.slice(position_, size);
    }
    Readings readings(uint64_t format) noexcept {
        size_t count = (format & PERF_FORMAT_GROUP) != 0 ? clipped(peek()) : 1;
        return {take(Readings::size_for(format, count)), format};
    }
    Registers registers(uint64_t mask) noexcept {
        uint64_t abi = next();
        if (abi == PERF_SAMPLE_REGS_ABI_NONE) return {};
        return {abi, mask, {take(size_of_fields(mask))}};
    }

private:
    /// No record exceeds 64 KiB, so a larger count may be clipped without becoming valid.
    static size_t clipped(uint64_t count) noexcept {
        return std::min<uint64_t>(count, UINT16_MAX + 1);
    }

    const SplitBytes& bytes_;
    size_t position_;
};

/// In the order in which the kernel writes them. Its header's comment has AUX too early.
/// False if the record is too short.
[[gnu::noinline]] bool read_later_fields(Fields fields, const Layout& layout,
                                         Sample& sample) noexcept {
    auto has = [&](uint64_t field) { return (layout.sample_type & field) != 0; };
    if (has(PERF_SAMPLE_READ)) sample.readings = fields.readings(layout.read_format);
    if (has(PERF_SAMPLE_CALLCHAIN)) sample.callchain = fields.array(fields.next());
    if (has(PERF_SAMPLE_RAW)) sample.raw = fields.take(fields.half());
    if (has(PERF_SAMPLE_BRANCH_STACK)) {
        uint64_t count = fields.next();
        if ((layout.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0)
            sample.branch_index = fields.next();
        sample.branches = fields.array<perf_branch_entry>(count);
        if ((layout.branch_sample_type & kBranchCounters) != 0)
            sample.branch_counters = fields.array(count);
    }
    if (has(PERF_SAMPLE_REGS_USER)) sample.user_registers = fields.registers(layout.user_registers);
    if (uint64_t reserved = has(PERF_SAMPLE_STACK_USER) ? fields.next() : 0; reserved != 0) {
        SplitBytes copy = fields.take(reserved);
        sample.user_stack = copy.slice(0, fields.next());
    }
    if (has(PERF_SAMPLE_WEIGHT_TYPE)) sample.weight.full = fields.next();
    if (has(PERF_SAMPLE_DATA_SRC)) sample.data_source.val = fields.next();
    if (has(PERF_SAMPLE_TRANSACTION)) sample.transaction = fields.next();
    if (has(PERF_SAMPLE_REGS_INTR))
        sample.interrupt_registers = fields.registers(layout.interrupt_registers);
    if (has(PERF_SAMPLE_PHYS_ADDR)) sample.physical_address = fields.next();
    if (has(PERF_SAMPLE_CGROUP)) sample.cgroup = fields.next();
    if (has(PERF_SAMPLE_DATA_PAGE_SIZE)) sample.data_page_size = fields.next();
    if (has(PERF_SAMPLE_CODE_PAGE_SIZE)) sample.code_page_size = fields.next();
    if (has(PERF_SAMPLE_AUX)) sample.aux = fields.take(fields.next());
    return fields.ok();
}

/// A sample's start is laid out as a trailer is, but for the identifier, the ip and the address.
template <class Into>
[[gnu::always_inline]] inline void read_identity(Fields& fields, uint64_t type, Into& into,
                                                 uint64_t& ip, uint64_t& address) noexcept {
    auto has = [&](uint64_t field) { return (type & field) != 0; };
    if (has(PERF_SAMPLE_IDENTIFIER)) into.id = fields.next();
    if (has(PERF_SAMPLE_IP)) ip = fields.next();
    if (has(PERF_SAMPLE_TID)) {
        into.pid = fields.half();
        into.tid = fields.half();
    }
    if (has(PERF_SAMPLE_TIME)) into.time = fields.next();
    if (has(PERF_SAMPLE_ADDR)) address = fields.next();
    if (has(PERF_SAMPLE_ID)) into.id = fields.next();
    if (has(PERF_SAMPLE_STREAM_ID)) into.stream_id = fields.next();
    if (has(PERF_SAMPLE_CPU)) {
        into.cpu = fields.half();
        fields.half();
    }
}

Decoded decode_sample(const Record& record, const Layout& layout) noexcept {
    Decoded decoded(std::in_place_type<Sample>);
    Sample& sample = *std::get_if<Sample>(&decoded);
    // The same zeros again, in stores twice as wide, which replace the constructor's. That saves a
    // quarter of the time.
    constexpr size_t kWide = 16;
#pragma GCC unroll 64
    for (size_t at = 0; at + kWide <= sizeof sample; at += kWide)
        std::memcpy(reinterpret_cast<uint8_t*>(&sample) + at, std::array<uint8_t, kWide>{}.data(),
                    kWide);
    uint16_t misc = record.header.misc;
    sample.in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    sample.is_exact = (misc & PERF_RECORD_MISC_EXACT_IP) != 0;
    Fields fields(record.bytes);
    read_identity(fields, layout.sample_type, sample, sample.ip, sample.address);
    if ((layout.sample_type & PERF_SAMPLE_PERIOD) != 0) sample.period = fields.next();
    bool is_whole = (layout.sample_type & ~kLeading) != 0
                        ? read_later_fields(fields, layout, sample)
                        : fields.ok();
    if (!is_whole) decoded = Malformed{};
    return decoded;
}

Mapping decode_mapping(Fields& fields, const perf_event_header& header) noexcept {
    Mapping mapping{.pid = fields.half(),
                    .tid = fields.half(),
                    .start = fields.next(),
                    .size = fields.next(),
                    .file_offset = fields.next(),
                    .executable = (header.misc & PERF_RECORD_MISC_MMAP_DATA) == 0};
    if (header.type == PERF_RECORD_MMAP2) {
        if ((header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
            SplitBytes identity = fields.take(3, kWord);
            mapping.build_id = identity.slice(4, identity.load<uint8_t>(0));
        } else {
            mapping.major = fields.half();
            mapping.minor = fields.half();
            mapping.inode = fields.next();
            mapping.inode_generation = fields.next();
        }
        mapping.protection = fields.half();
        mapping.flags = fields.half();
    }
    mapping.path = fields.text();
    return mapping;
}

Task decode_task(Fields& fields) noexcept {
    return {fields.half(), fields.half(), fields.half(), fields.half(), fields.next()};
}

TextPoke decode_poke(Fields& fields) noexcept {
    uint64_t address = fields.next();
    auto old_size = fields.next<uint16_t>();
    auto new_size = fields.next<uint16_t>();
    return {address, fields.take(old_size), fields.take(new_size)};
}

Decoded decode_body(Fields& fields, const perf_event_header& header,
                    const Layout& layout) noexcept {
    auto is_set = [&](uint16_t flag) { return (header.misc & flag) != 0; };
    switch (header.type) {
        case PERF_RECORD_MMAP:
        case PERF_RECORD_MMAP2: return decode_mapping(fields, header);
        case PERF_RECORD_COMM:
            return Name{fields.half(), fields.half(), is_set(PERF_RECORD_MISC_COMM_EXEC),
                        fields.text()};
        case PERF_RECORD_FORK: return Fork{decode_task(fields)};
        case PERF_RECORD_EXIT: return Exit{decode_task(fields)};
        case PERF_RECORD_LOST: return Lost{fields.next(), fields.next()};
        case PERF_RECORD_LOST_SAMPLES: return LostSamples{fields.next()};
        case PERF_RECORD_THROTTLE:
        case PERF_RECORD_UNTHROTTLE:
            return Throttle{header.type == PERF_RECORD_THROTTLE, fields.next(), fields.next(),
                            fields.next()};
        case PERF_RECORD_SWITCH:
        case PERF_RECORD_SWITCH_CPU_WIDE: {
            bool is_wide = header.type == PERF_RECORD_SWITCH_CPU_WIDE;
            return Switch{is_set(PERF_RECORD_MISC_SWITCH_OUT),
                          is_set(PERF_RECORD_MISC_SWITCH_OUT_PREEMPT), is_wide ? fields.half() : 0,
                          is_wide ? fields.half() : 0};
        }
        case PERF_RECORD_READ:
            return Read{fields.half(), fields.half(), fields.readings(layout.read_format)};
        case PERF_RECORD_AUX: return Aux{fields.next(), fields.next(), fields.next()};
        case PERF_RECORD_AUX_OUTPUT_HW_ID: return AuxHardwareId{fields.next()};
        case PERF_RECORD_ITRACE_START: return TraceStart{fields.half(), fields.half()};
        case PERF_RECORD_NAMESPACES:
            return Namespaces{fields.half(), fields.half(),
                              fields.array<perf_ns_link_info>(fields.next())};
        case PERF_RECORD_CGROUP: return Cgroup{fields.next(), fields.text()};
        case PERF_RECORD_KSYMBOL:
            return KernelSymbol{fields.next(), fields.half(), fields.next<uint16_t>(),
                                fields.next<uint16_t>(), fields.text()};
        case PERF_RECORD_BPF_EVENT:
            return BpfProgram{fields.next<uint16_t>(), fields.next<uint16_t>(), fields.half(),
                              fields.take(kWord)};
        case PERF_RECORD_TEXT_POKE: return decode_poke(fields);
        case kRecordDeferredCallchain:
            return DeferredCallchain{fields.next(), fields.array(fields.next())};
        default: return Unknown{};
    }
}

size_t size_before(const Record& record, uint64_t trailing_fields) noexcept {
    return record.bytes.size() - std::min(size_of_fields(trailing_fields), record.bytes.size());
}

[[gnu::noinline]] Decoded decode_other(const Record& record, const Layout& layout) noexcept {
    SplitBytes body = record.bytes.slice(
        0, size_before(record, layout.sample_id_all ? layout.sample_type & kTrailer : 0));
    Fields fields(body);
    Decoded decoded = decode_body(fields, record.header, layout);
    if (!fields.ok() && !std::holds_alternative<Unknown>(decoded)) return Malformed{};
    return decoded;
}

}  // namespace

Layout Layout::of(const perf_event_attr& attributes) noexcept {
    return {attributes.sample_type,        attributes.read_format,
            attributes.branch_sample_type, attributes.sample_regs_user,
            attributes.sample_id_all != 0, attributes.sample_regs_intr};
}

std::optional<uint64_t> Registers::get(unsigned number) const noexcept {
    if (number >= 64 || (mask >> number & 1) == 0) return std::nullopt;
    return values[static_cast<size_t>(std::popcount(mask & ((uint64_t{1} << number) - 1)))];
}

Decoded decode(const Record& record, const Layout& layout) noexcept {
    return record.header.type == PERF_RECORD_SAMPLE ? decode_sample(record, layout)
                                                    : decode_other(record, layout);
}

Origin origin_of(const Record& record, const Layout& layout) noexcept {
    Origin origin;
    bool is_sample = record.header.type == PERF_RECORD_SAMPLE;
    if (!is_sample && !layout.sample_id_all) return origin;
    uint64_t type = layout.sample_type & (is_sample ? kLeading : kTrailer);
    uint64_t last = is_sample ? 0 : type & PERF_SAMPLE_IDENTIFIER;
    Fields fields(record.bytes, is_sample ? sizeof(perf_event_header) : size_before(record, type));
    uint64_t unused = 0;
    read_identity(fields, type & ~last, origin, unused, unused);
    if (last != 0) origin.id = fields.next();
    // That one is in its place whichever event wrote the record.
    if ((type & PERF_SAMPLE_IDENTIFIER & ~last) != 0)
        origin.id = record.bytes.load<uint64_t>(sizeof(perf_event_header));
    return origin;
}

uint64_t time_of(const Record& record, const Layout& layout) noexcept {
    if ((layout.sample_type & PERF_SAMPLE_TIME) == 0) return 0;
    if (record.header.type == PERF_RECORD_SAMPLE) {
        uint64_t before =
            layout.sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID);
        return record.bytes.load<uint64_t>(sizeof(perf_event_header) + size_of_fields(before));
    }
    if (!layout.sample_id_all) return 0;
    return record.bytes.load<uint64_t>(size_before(record, layout.sample_type & kTrailerFromTime));
}

}  // namespace sonde::perf
