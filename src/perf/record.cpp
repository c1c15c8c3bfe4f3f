#include "sonde/perf/record.hpp"

#include <bit>

namespace sonde::perf {
namespace {

constexpr size_t kWord = sizeof(uint64_t);
/// In the order in which they end every record but a sample.
constexpr uint64_t kTrailerFromTime = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                      PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
constexpr uint64_t kTrailer = PERF_SAMPLE_TID | kTrailerFromTime;

size_t words_for(uint64_t fields) noexcept { return static_cast<size_t>(std::popcount(fields)); }

/// Reads a record's fields in order. Past the end it gives zeros, and `ok()` turns false.
class Fields {
public:
    explicit Fields(SplitBytes bytes) noexcept : bytes_(bytes) {}

    bool ok() const noexcept { return position_ <= bytes_.size(); }

    template <class T = uint64_t>
    T next() noexcept {
        position_ += sizeof(T);
        return bytes_.load<T>(position_ - sizeof(T));
    }

    SplitBytes take(uint64_t count, size_t unit = 1) noexcept {
        // No record exceeds 64 KiB, so a larger count may be clipped without becoming valid.
        size_t size = std::min<uint64_t>(count, UINT16_MAX + 1) * unit;
        position_ += size;
        return bytes_.slice(position_ - size, size);
    }

    SplitBytes rest() const noexcept { return bytes_.slice(position_); }

private:
    SplitBytes bytes_;
    size_t position_ = sizeof(perf_event_header);
};

void skip_counters(Fields& fields, uint64_t format) noexcept {
    size_t times =
        words_for(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    size_t per_counter = 1 + words_for(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
    uint64_t counters = (format & PERF_FORMAT_GROUP) != 0 ? fields.next() : 1;
    fields.take(times, kWord);
    fields.take(counters, per_counter * kWord);
}

Sample decode_sample(Fields& fields, uint16_t misc, const Layout& layout) noexcept {
    auto has = [&](uint64_t field) { return (layout.sample_type & field) != 0; };
    Sample sample;
    sample.in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    if (has(PERF_SAMPLE_IDENTIFIER)) sample.id = fields.next();
    if (has(PERF_SAMPLE_IP)) sample.ip = fields.next();
    if (has(PERF_SAMPLE_TID)) {
        sample.pid = fields.next<uint32_t>();
        sample.tid = fields.next<uint32_t>();
    }
    if (has(PERF_SAMPLE_TIME)) sample.time = fields.next();
    if (has(PERF_SAMPLE_ADDR)) sample.address = fields.next();
    if (has(PERF_SAMPLE_ID)) sample.id = fields.next();
    if (has(PERF_SAMPLE_STREAM_ID)) sample.stream_id = fields.next();
    if (has(PERF_SAMPLE_CPU)) {
        sample.cpu = fields.next<uint32_t>();
        fields.next<uint32_t>();
    }
    if (has(PERF_SAMPLE_PERIOD)) sample.period = fields.next();
    if (has(PERF_SAMPLE_READ)) skip_counters(fields, layout.read_format);
    if (has(PERF_SAMPLE_CALLCHAIN)) sample.callchain = fields.take(fields.next(), kWord);
    if (has(PERF_SAMPLE_RAW)) fields.take(fields.next<uint32_t>());
    if (has(PERF_SAMPLE_BRANCH_STACK)) {
        uint64_t branches = fields.next();
        if ((layout.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0) fields.next();
        fields.take(branches, sizeof(perf_branch_entry));
    }
    if (has(PERF_SAMPLE_REGS_USER)) sample.user_abi = fields.next();
    if (sample.user_abi != PERF_SAMPLE_REGS_ABI_NONE) {
        sample.user_registers = fields.take(words_for(layout.user_registers), kWord);
    }
    if (uint64_t reserved = has(PERF_SAMPLE_STACK_USER) ? fields.next() : 0; reserved != 0) {
        SplitBytes copy = fields.take(reserved);
        sample.user_stack = copy.slice(0, fields.next());
    }
    return sample;
}

Mapping decode_mapping(Fields& fields, const perf_event_header& header) noexcept {
    Mapping mapping{.pid = fields.next<uint32_t>(),
                    .tid = fields.next<uint32_t>(),
                    .start = fields.next(),
                    .size = fields.next(),
                    .file_offset = fields.next(),
                    .executable = (header.misc & PERF_RECORD_MISC_MMAP_DATA) == 0};
    if (header.type == PERF_RECORD_MMAP2) {
        SplitBytes identity = fields.take(3, kWord);
        if ((header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
            mapping.build_id = identity.slice(4, identity.load<uint8_t>(0));
        } else {
            mapping.inode = identity.load<uint64_t>(kWord);
        }
        fields.next();  // Protection and flags.
    }
    mapping.path = fields.rest();
    return mapping;
}

Task decode_task(Fields& fields) noexcept {
    return {fields.next<uint32_t>(), fields.next<uint32_t>(), fields.next<uint32_t>(),
            fields.next<uint32_t>(), fields.next()};
}

Decoded decode_body(Fields& fields, const perf_event_header& header,
                    const Layout& layout) noexcept {
    switch (header.type) {
        case PERF_RECORD_SAMPLE: return decode_sample(fields, header.misc, layout);
        case PERF_RECORD_MMAP:
        case PERF_RECORD_MMAP2: return decode_mapping(fields, header);
        case PERF_RECORD_COMM:
            return Name{fields.next<uint32_t>(), fields.next<uint32_t>(),
                        (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0, fields.rest()};
        case PERF_RECORD_FORK: return Fork{decode_task(fields)};
        case PERF_RECORD_EXIT: return Exit{decode_task(fields)};
        case PERF_RECORD_LOST: fields.next(); return Lost{fields.next()};
        case PERF_RECORD_LOST_SAMPLES: return LostSamples{fields.next()};
        case PERF_RECORD_THROTTLE:
        case PERF_RECORD_UNTHROTTLE:
            return Throttle{header.type == PERF_RECORD_THROTTLE, fields.next()};
        case PERF_RECORD_SWITCH:
        case PERF_RECORD_SWITCH_CPU_WIDE:
            return Switch{(header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0,
                          (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0};
        default: return Unknown{};
    }
}

}  // namespace

Layout Layout::of(const perf_event_attr& attributes) noexcept {
    return {attributes.sample_type, attributes.read_format, attributes.branch_sample_type,
            attributes.sample_regs_user, attributes.sample_id_all != 0};
}

Decoded decode(const Record& record, const Layout& layout) noexcept {
    bool has_trailer = layout.sample_id_all && record.header.type != PERF_RECORD_SAMPLE;
    size_t trailer = has_trailer ? words_for(layout.sample_type & kTrailer) * kWord : 0;
    Fields fields(
        record.bytes.slice(0, record.bytes.size() - std::min(trailer, record.bytes.size())));
    Decoded decoded = decode_body(fields, record.header, layout);
    if (!fields.ok()) return Malformed{};
    return decoded;
}

Origin origin_of(const Record& record, const Layout& layout) noexcept {
    bool is_sample = record.header.type == PERF_RECORD_SAMPLE;
    if (!is_sample && !layout.sample_id_all) return {};
    auto size_of = [&](uint64_t fields) { return words_for(layout.sample_type & fields) * kWord; };
    size_t tid_at =
        is_sample ? sizeof(perf_event_header) + size_of(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)
                  : record.bytes.size() - size_of(kTrailer);
    size_t id_at =
        tid_at + size_of(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | (is_sample ? PERF_SAMPLE_ADDR : 0));
    if (size_of(PERF_SAMPLE_IDENTIFIER) != 0)
        id_at = is_sample ? sizeof(perf_event_header) : record.bytes.size() - kWord;
    Origin origin;
    if (size_of(PERF_SAMPLE_TID) != 0)
        origin = {record.bytes.load<uint32_t>(tid_at),
                  record.bytes.load<uint32_t>(tid_at + sizeof(uint32_t))};
    if (size_of(PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER) != 0)
        origin.id = record.bytes.load<uint64_t>(id_at);
    return origin;
}

uint64_t time_of(const Record& record, const Layout& layout) noexcept {
    if ((layout.sample_type & PERF_SAMPLE_TIME) == 0) return 0;
    if (record.header.type == PERF_RECORD_SAMPLE) {
        uint64_t before =
            layout.sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID);
        return record.bytes.load<uint64_t>(sizeof(perf_event_header) + words_for(before) * kWord);
    }
    if (!layout.sample_id_all) return 0;
    size_t from_end = words_for(layout.sample_type & kTrailerFromTime) * kWord;
    return record.bytes.load<uint64_t>(record.bytes.size() - from_end);
}

}  // namespace sonde::perf
