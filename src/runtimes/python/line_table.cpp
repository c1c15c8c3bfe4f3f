#include "runtimes/python/line_table.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"

namespace sonde::runtimes::python {
namespace {

/// Six bits in each byte, lowest first. The seventh says that more follow.
uint32_t read_number(ByteReader& reader) {
    uint32_t number = 0;
    for (int shift = 0; shift < 32; shift += 6) {
        auto byte = reader.read<uint8_t>();
        number |= (byte & 0x3fU) << shift;
        if ((byte & 0x40) == 0) break;
    }
    return number;
}

int64_t read_signed_number(ByteReader& reader) {
    int64_t number = read_number(reader);
    return number % 2 == 0 ? number / 2 : -(number / 2);
}

}  // namespace

LineTable::LineTable(uint32_t minor, Bytes encoded, int32_t first_line) {
    add(INT64_MIN, first_line);
    if (minor < 10) read_increments(encoded, first_line);
    if (minor == 10) read_ranges(encoded, first_line);
    if (minor > 10) read_locations(encoded, first_line);
}

void LineTable::add(int64_t offset, int64_t line) {
    auto shown = static_cast<uint32_t>(std::clamp<int64_t>(line, 0, INT32_MAX));
    if (runs_.empty() || runs_.back().line != shown) runs_.push_back({offset, shown});
}

void LineTable::read_increments(Bytes encoded, int64_t line) {
    int64_t offset = 0;
    for (size_t at = 0; at + 1 < encoded.size(); at += 2)
        add(offset += encoded[at], line += static_cast<int8_t>(encoded[at + 1]));
}

void LineTable::read_ranges(Bytes encoded, int64_t line) {
    constexpr int8_t kNoLine = -128;
    int64_t offset = 0;
    for (size_t at = 0; at + 1 < encoded.size(); offset += encoded[at], at += 2) {
        auto step = static_cast<int8_t>(encoded[at + 1]);
        if (step != kNoLine) line += step;
        add(offset, step != kNoLine ? line : 0);
    }
}

void LineTable::read_locations(Bytes encoded, int64_t line) {
    // An entry's first byte has its form, and how many instructions of two bytes it covers. The
    // forms below kOneLine stay on the line, and have the upper part of the column in themselves.
    enum : uint8_t { kOneLine = 10, kNoColumns = 13, kLong = 14, kNoLocation = 15 };
    int64_t offset = 0;
    for (ByteReader reader(encoded); !reader.done();) {
        auto first = reader.read<uint8_t>();
        uint32_t form = first >> 3 & 0xf;
        uint32_t column = 0;
        if (form < kOneLine) {
            column = form * 8 + (reader.read<uint8_t>() >> 4);
        } else if (form < kNoColumns) {
            line += form - kOneLine;
            column = reader.read<std::array<uint8_t, 2>>()[0];
        } else if (form != kNoLocation) {
            line += read_signed_number(reader);
        }
        if (form == kLong) {
            read_number(reader);  // The last line.
            column = std::max(read_number(reader), 1U) - 1;
            read_number(reader);  // The last column.
        }
        if (first_column_ == 0 && column != 0) first_column_ = column + 1;
        add(offset, form != kNoLocation ? line : 0);
        offset += int64_t{2} * (first % 8 + 1);
    }
}

uint32_t LineTable::line_at(int64_t offset) const {
    auto after = std::ranges::upper_bound(runs_, offset, {}, &Run::offset);
    return after != runs_.begin() ? std::prev(after)->line : 0;
}

}  // namespace sonde::runtimes::python
