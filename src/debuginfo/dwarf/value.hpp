#pragma once

#include <optional>

#include "base/byte_reader.hpp"
#include "debuginfo/dwarf/constants.hpp"

namespace sonde::debuginfo::dwarf {

/// What the sizes of a unit's values depend on.
struct Encoding {
    uint16_t version = 0;
    /// 4, or 8 in 64-bit DWARF.
    uint8_t offset_size = 4;
    uint8_t address_size = 8;
};

/// An attribute's value as it is stored. Its unit turns it into a text, an address or an entry.
struct Value {
    Form form = Form::kAbsent;
    uint64_t number = 0;
    /// Only for Form::kString. It points into the bytes that were read.
    std::string_view text;

    explicit operator bool() const { return form != Form::kAbsent; }
};

/// A little-endian number of `size` bytes. Only the lowest eight count.
uint64_t read_number(ByteReader& reader, size_t size);
/// Reads the length with which a unit or a line program begins, and sets the size of its offsets.
uint64_t read_initial_length(ByteReader& reader, Encoding& encoding);

/// Nothing if the size varies from value to value.
std::optional<uint8_t> fixed_size(Form form, Encoding encoding);
/// An unknown form fails the reader, since nothing after it can be found.
Value read_value(ByteReader& reader, Form form, Encoding encoding);

}  // namespace sonde::debuginfo::dwarf
