#pragma once

#include <string_view>
#include <vector>

#include "sonde/perf/record.hpp"

/// Records for a FakeKernel to write.
namespace sonde::perf {

/// Any record, field by field as perf_event_open(2) lists them.
class RecordBytes {
public:
    explicit RecordBytes(uint32_t type, uint16_t misc = 0);

    RecordBytes& word(uint64_t value);
    /// Two fields of 32 bits.
    RecordBytes& halves(uint32_t first, uint32_t second);
    /// Padded to a whole word.
    RecordBytes& bytes(std::span<const uint8_t> value);
    /// With its NUL, and padded.
    RecordBytes& text(std::string_view value);
    /// A `struct read_format`. Without PERF_FORMAT_GROUP it has only the first.
    RecordBytes& readings(std::span<const Reading> values, uint64_t format);
    /// The `sample_id` that ends each record but a sample, if the layout has one.
    RecordBytes& trailer(const Origin& origin, const Layout& layout);

    /// With its size filled in. Throws std::length_error beyond what a header can say.
    std::vector<uint8_t> done() const;

private:
    std::vector<uint8_t> bytes_;
};

/// The fields of a Sample. Only those that the event asks for are written.
struct FakeSample {
    uint64_t ip = 0;
    Origin origin{};
    uint64_t address = 0;
    uint64_t period = 1;
    bool in_kernel = false;
    std::vector<Reading> readings{};
    std::vector<uint64_t> callchain{};
    /// It is padded as the kernel pads it, to 4 bytes short of a whole word.
    std::vector<uint8_t> raw{};
    uint64_t branch_index = 0;
    std::vector<perf_branch_entry> branches{};
    std::vector<uint64_t> branch_counters{};
    /// One for each bit of the event's mask, or none at all. Missing ones are zero.
    std::vector<uint64_t> user_registers{};
    std::vector<uint8_t> user_stack{};
    uint64_t weight = 0;
    uint64_t data_source = 0;
    uint64_t transaction = 0;
    std::vector<uint64_t> interrupt_registers{};
    uint64_t physical_address = 0;
    uint64_t cgroup = 0;
    uint64_t data_page_size = 0;
    uint64_t code_page_size = 0;
    std::vector<uint8_t> aux{};

    std::vector<uint8_t> encode(const Layout& layout) const;
};

}  // namespace sonde::perf
