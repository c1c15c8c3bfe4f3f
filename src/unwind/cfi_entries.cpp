#include "base/byte_reader.hpp"
#include "unwind/cfi.hpp"

namespace sonde::unwind {
namespace {

// A pointer's encoding is a format in the low half, and what it is relative to in the high half.
constexpr uint8_t kAbsolutePointer = 0x00;
constexpr uint8_t kFormatMask = 0x0f;
constexpr uint8_t kRelativeToItself = 0x10;
constexpr uint8_t kRelativeToSection = 0x30;

// These bound what a hostile table can cost, and are several times what the largest programs have.
constexpr uint64_t kMaxEntries = 1 << 22;
constexpr size_t kMaxInstructionsSize = 512 * kKiB;

uint64_t read_number(ByteReader& reader, uint8_t encoding) {
    switch (encoding & kFormatMask) {
        case 0x00:
        case 0x04:
        case 0x0c: return reader.read<uint64_t>();
        case 0x01: return reader.uleb();
        case 0x02: return reader.read<uint16_t>();
        case 0x03: return reader.read<uint32_t>();
        case 0x09: return static_cast<uint64_t>(reader.sleb());
        case 0x0a: return static_cast<uint64_t>(reader.read<int16_t>());
        case 0x0b: return static_cast<uint64_t>(reader.read<int32_t>());
        default: reader.fail(); return 0;
    }
}

/// `reader` must count its position from the start of `section`.
ImageAddress read_pointer(ByteReader& reader, uint8_t encoding, const CfiSection& section) {
    uint64_t position = reader.position();
    uint64_t number = read_number(reader, encoding);
    switch (encoding & ~kFormatMask) {
        case kAbsolutePointer: return ImageAddress{number - section.image_base};
        case kRelativeToItself: return ImageAddress{raw(section.address) + position + number};
        case kRelativeToSection: return ImageAddress{raw(section.address) + number};
        default: reader.fail(); return {};
    }
}

struct Entry {
    /// Placed after the header, and limited to the entry.
    ByteReader body;
    uint64_t end = 0;
    /// Nothing if this is a CIE.
    std::optional<uint64_t> cie_offset;
};

/// Nothing at the terminator, or if the entry does not fit.
std::optional<Entry> read_entry(const CfiSection& section, uint64_t offset) {
    ByteReader reader(section.bytes);
    reader.seek(offset);
    uint64_t length = reader.read<uint32_t>();
    bool is_wide = length == UINT32_MAX;
    if (is_wide) length = reader.read<uint64_t>();
    if (length == 0 || length > reader.remaining()) return std::nullopt;

    uint64_t start = reader.position();
    Entry entry{ByteReader(Bytes(section.bytes).first(start + length)), start + length, {}};
    entry.body.seek(start);
    if (section.flavor == CfiSection::Flavor::kEhFrame) {
        if (auto back = entry.body.read<uint32_t>(); back != 0) entry.cie_offset = start - back;
    } else {
        uint64_t id = is_wide ? entry.body.read<uint64_t>() : entry.body.read<uint32_t>();
        if (id != (is_wide ? UINT64_MAX : UINT32_MAX)) entry.cie_offset = id;
    }
    return entry;
}

struct Encoding {
    uint8_t pointers = kAbsolutePointer;
    bool has_augmentation_data = false;
};

std::optional<Encoding> parse_cie(const CfiSection& section, uint64_t offset, Fde& fde) {
    // Many FDEs can share a CIE, so a huge one would multiply the work. Real ones are under 64
    // bytes.
    constexpr size_t kMaxCieSize = 1024;
    auto entry = read_entry(section, offset);
    if (!entry || entry->cie_offset || entry->body.remaining() > kMaxCieSize) return std::nullopt;
    ByteReader& reader = entry->body;
    auto version = reader.read<uint8_t>();
    std::string_view augmentation = reader.c_string();
    constexpr size_t kMaxLetters = 8;
    if (augmentation.size() > kMaxLetters) return std::nullopt;
    if (version >= 4) reader.take(2);  // Address and segment sizes.
    fde.code_alignment = reader.uleb();
    fde.data_alignment = reader.sleb();
    fde.return_register = version == 1 ? reader.read<uint8_t>() : reader.uleb();

    Encoding encoding{.has_augmentation_data = augmentation.starts_with('z')};
    ByteReader data(encoding.has_augmentation_data ? reader.block() : Bytes{});
    for (char letter : augmentation) {
        switch (letter) {
            case 'R': encoding.pointers = data.read<uint8_t>(); break;
            case 'P': read_number(data, data.read<uint8_t>()); break;
            case 'L': data.read<uint8_t>(); break;
            case 'S': fde.signal_frame = true; break;
            case 'z':
            case 'B':
            case 'G': break;
            default: data.fail();
        }
    }
    fde.initial_instructions = reader.take(reader.remaining());
    return reader.ok() && data.ok() ? std::optional(encoding) : std::nullopt;
}

}  // namespace

std::optional<Fde> parse_fde(const CfiSection& section, uint64_t offset) {
    auto entry = read_entry(section, offset);
    if (!entry || !entry->cie_offset) return std::nullopt;
    Fde fde;
    auto encoding = parse_cie(section, *entry->cie_offset, fde);
    if (!encoding) return std::nullopt;
    ByteReader& reader = entry->body;
    fde.range.start = read_pointer(reader, encoding->pointers, section);
    fde.range.size = read_number(reader, encoding->pointers);
    if (encoding->has_augmentation_data) reader.block();
    fde.instructions = reader.take(reader.remaining());
    // A function that the linker dropped is left at address 0, or outside the image.
    bool is_live = raw(fde.range.start) != 0 && raw(fde.range.start) <= UINT32_MAX &&
                   fde.range.size != 0 && fde.range.size <= UINT32_MAX;
    return reader.ok() && is_live && fde.instructions.size() <= kMaxInstructionsSize
               ? std::optional(fde)
               : std::nullopt;
}

std::vector<FdeLink> scan_functions(const CfiSection& section) {
    std::vector<FdeLink> functions;
    uint64_t offset = 0;
    for (uint64_t count = 0; count < kMaxEntries; count++) {
        auto entry = read_entry(section, offset);
        if (!entry) break;
        if (auto fde = parse_fde(section, offset)) {
            functions.push_back(
                {static_cast<uint32_t>(fde->range.start), static_cast<uint32_t>(offset)});
        }
        offset = entry->end;
    }
    return functions;
}

std::optional<EhFrameHeader> parse_eh_frame_header(const CfiSection& header) {
    ByteReader reader(header.bytes);
    auto version = reader.read<uint8_t>();
    auto pointer_encoding = reader.read<uint8_t>();
    auto count_encoding = reader.read<uint8_t>();
    auto table_encoding = reader.read<uint8_t>();
    EhFrameHeader parsed{.eh_frame = read_pointer(reader, pointer_encoding, header)};
    if (version != 1 || !reader.ok()) return std::nullopt;

    for (uint64_t count = std::min(read_number(reader, count_encoding), kMaxEntries);
         count > 0 && reader.ok(); count--) {
        uint64_t start = raw(read_pointer(reader, table_encoding, header));
        uint64_t offset = raw(read_pointer(reader, table_encoding, header)) - raw(parsed.eh_frame);
        parsed.functions.push_back({static_cast<uint32_t>(start), static_cast<uint32_t>(offset)});
    }
    if (!reader.ok()) parsed.functions.clear();
    return parsed;
}

}  // namespace sonde::unwind
