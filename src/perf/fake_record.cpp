#include "sonde/perf/fake_record.hpp"

#include <array>
#include <stdexcept>

#include "perf/abi.hpp"

namespace sonde::perf {
namespace {

template <class T>
std::span<const uint8_t> bytes_of(std::span<const T> values) {
    return {reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()};
}

size_t padded(size_t size) { return (size + kWord - 1) / kWord * kWord; }

void add_words(RecordBytes& record, std::span<const uint64_t> words, size_t count) {
    for (size_t i = 0; i < count; i++) record.word(i < words.size() ? words[i] : 0);
}

void add_registers(RecordBytes& record, std::span<const uint64_t> values, uint64_t mask) {
    record.word(values.empty() ? PERF_SAMPLE_REGS_ABI_NONE : PERF_SAMPLE_REGS_ABI_64);
    if (!values.empty()) add_words(record, values, size_of_fields(mask) / kWord);
}

void add_raw(RecordBytes& record, std::span<const uint8_t> raw) {
    std::vector<uint8_t> field(padded(sizeof(uint32_t) + raw.size()));
    auto size = static_cast<uint32_t>(field.size() - sizeof(uint32_t));
    std::memcpy(field.data(), &size, sizeof size);
    std::ranges::copy(raw, field.begin() + sizeof size);
    record.bytes(field);
}

}  // namespace

RecordBytes::RecordBytes(uint32_t type, uint16_t misc) {
    perf_event_header header{type, misc, 0};
    bytes(bytes_of<perf_event_header>({&header, 1}));
}

RecordBytes& RecordBytes::word(uint64_t value) { return bytes(bytes_of<uint64_t>({&value, 1})); }

RecordBytes& RecordBytes::halves(uint32_t first, uint32_t second) {
    return bytes(bytes_of<uint32_t>(std::array{first, second}));
}

RecordBytes& RecordBytes::bytes(std::span<const uint8_t> value) {
    size_t start = bytes_.size();
    bytes_.resize(start + padded(value.size()));
    std::ranges::copy(value, bytes_.begin() + static_cast<ptrdiff_t>(start));
    return *this;
}

RecordBytes& RecordBytes::text(std::string_view value) {
    std::string ended(value);
    return bytes(bytes_of<char>({ended.c_str(), ended.size() + 1}));
}

RecordBytes& RecordBytes::readings(std::span<const Reading> values, uint64_t format) {
    auto field = [&](uint64_t flag, uint64_t value) {
        if ((format & flag) != 0) word(value);
    };
    bool is_group = (format & PERF_FORMAT_GROUP) != 0;
    Reading first = values.empty() ? Reading{} : values[0];
    word(is_group ? values.size() : first.raw_count);
    field(PERF_FORMAT_TOTAL_TIME_ENABLED, first.time_enabled);
    field(PERF_FORMAT_TOTAL_TIME_RUNNING, first.time_running);
    for (const Reading& value : is_group ? values : std::span<const Reading>(&first, 1)) {
        field(PERF_FORMAT_GROUP, value.raw_count);
        field(PERF_FORMAT_ID, value.id);
        field(kFormatLost, value.lost);
    }
    return *this;
}

RecordBytes& RecordBytes::trailer(const Origin& origin, const Layout& layout) {
    auto has = [&](uint64_t field) {
        return layout.sample_id_all && (layout.sample_type & field) != 0;
    };
    if (has(PERF_SAMPLE_TID)) halves(origin.pid, origin.tid);
    if (has(PERF_SAMPLE_TIME)) word(origin.time);
    if (has(PERF_SAMPLE_ID)) word(origin.id);
    if (has(PERF_SAMPLE_STREAM_ID)) word(origin.stream_id);
    if (has(PERF_SAMPLE_CPU)) halves(origin.cpu, 0);
    if (has(PERF_SAMPLE_IDENTIFIER)) word(origin.id);
    return *this;
}

std::vector<uint8_t> RecordBytes::done() const {
    if (bytes_.size() > UINT16_MAX) throw std::length_error("a record has at most 65,535 bytes");
    std::vector<uint8_t> record = bytes_;
    auto size = static_cast<uint16_t>(record.size());
    std::memcpy(record.data() + offsetof(perf_event_header, size), &size, sizeof size);
    return record;
}

std::vector<uint8_t> FakeSample::encode(const Layout& layout) const {
    RecordBytes record(PERF_RECORD_SAMPLE,
                       in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
    auto has = [&](uint64_t field) { return (layout.sample_type & field) != 0; };
    auto word = [&](uint64_t field, uint64_t value) {
        if (has(field)) record.word(value);
    };
    word(PERF_SAMPLE_IDENTIFIER, origin.id);
    word(PERF_SAMPLE_IP, ip);
    if (has(PERF_SAMPLE_TID)) record.halves(origin.pid, origin.tid);
    word(PERF_SAMPLE_TIME, origin.time);
    word(PERF_SAMPLE_ADDR, address);
    word(PERF_SAMPLE_ID, origin.id);
    word(PERF_SAMPLE_STREAM_ID, origin.stream_id);
    if (has(PERF_SAMPLE_CPU)) record.halves(origin.cpu, 0);
    word(PERF_SAMPLE_PERIOD, period);
    if (has(PERF_SAMPLE_READ)) record.readings(readings, layout.read_format);
    if (has(PERF_SAMPLE_CALLCHAIN))
        add_words(record.word(callchain.size()), callchain, callchain.size());
    if (has(PERF_SAMPLE_RAW)) add_raw(record, raw);
    if (has(PERF_SAMPLE_BRANCH_STACK)) {
        record.word(branches.size());
        if ((layout.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0)
            record.word(branch_index);
        record.bytes(bytes_of<perf_branch_entry>(branches));
        if ((layout.branch_sample_type & kBranchCounters) != 0)
            add_words(record, branch_counters, branches.size());
    }
    if (has(PERF_SAMPLE_REGS_USER)) add_registers(record, user_registers, layout.user_registers);
    word(PERF_SAMPLE_STACK_USER, padded(user_stack.size()));
    if (has(PERF_SAMPLE_STACK_USER) && !user_stack.empty())
        record.bytes(user_stack).word(user_stack.size());
    word(PERF_SAMPLE_WEIGHT_TYPE, weight);
    word(PERF_SAMPLE_DATA_SRC, data_source);
    word(PERF_SAMPLE_TRANSACTION, transaction);
    if (has(PERF_SAMPLE_REGS_INTR))
        add_registers(record, interrupt_registers, layout.interrupt_registers);
    word(PERF_SAMPLE_PHYS_ADDR, physical_address);
    word(PERF_SAMPLE_CGROUP, cgroup);
    word(PERF_SAMPLE_DATA_PAGE_SIZE, data_page_size);
    word(PERF_SAMPLE_CODE_PAGE_SIZE, code_page_size);
    if (has(PERF_SAMPLE_AUX)) record.word(padded(aux.size())).bytes(aux);
    return record.done();
}

}  // namespace sonde::perf
