#include "object/elf/elf.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"
#include "object/isolated.hpp"
#include "os/capabilities.hpp"
#include "os/files/own_files.hpp"

namespace sonde::object {
namespace {

/// The recorder keeps the headers of every mapped file. Linked ones have a few dozen of each.
constexpr uint64_t kMaxSections = 1 << 16;
constexpr uint16_t kMaxSegments = 4096;
constexpr uint64_t kMaxSectionNamesSize = 4 * kMiB;
constexpr uint64_t kMaxNotesSize = 64 * kKiB;
constexpr size_t kMaxNoteAreas = 32;
constexpr size_t kMaxBuildIdSize = 64;
constexpr size_t kMaxSectionName = 64;

Cpu cpu_of_elf_machine(uint16_t machine) {
    switch (machine) {
        case 62: return Cpu::kAmd64;
        case 183: return Cpu::kArm64;
        case 3: return Cpu::kI386;
        default: return Cpu::kUnknown;
    }
}

uint64_t read_word(ByteReader& reader, bool is_64_bit) {
    return is_64_bit ? reader.read<uint64_t>() : reader.read<uint32_t>();
}

/// Returns the offset of the section's name.
uint32_t parse_section(ByteReader& reader, const Elf& elf, Section& section) {
    constexpr uint64_t kExecutable = 0x4;
    constexpr uint64_t kCompressed = 0x800;
    auto word = [&] { return read_word(reader, elf.is_64_bit()); };
    auto name = reader.read<uint32_t>();
    section.type = reader.read<uint32_t>();
    uint64_t flags = word();
    section.executable = (flags & kExecutable) != 0;
    section.has_compression_header = (flags & kCompressed) != 0;
    section.range.start = elf.from_link_address(word());
    section.offset = FileOffset{word()};
    section.range.size = word();
    section.link = reader.read<uint32_t>();
    reader.read<uint32_t>();
    section.alignment = word();
    section.entry_size = word();
    return name;
}

Result<Elf> open_with(decltype(Elf::parse) parse, const std::string& path) {
    SONDE_ASSIGN(auto source, Source::open(path));
    auto elf = parse(std::move(source));
    if (!elf) return within(path, elf.error());
    return elf;
}

}  // namespace

struct Elf::Tables {
    FileOffset segments{};
    FileOffset sections{};
    uint16_t segment_count = 0;
    uint16_t section_count = 0;
    uint16_t names_section = 0;
};

Result<Elf> Elf::open(const std::string& path) { return open_with(parse, path); }
Result<Elf> Elf::open_isolated(const std::string& path) {
    if (has_privileges()) SONDE_TRY(check_links(path));
    return open_with(parse_isolated, path);
}

Result<Elf> Elf::parse_isolated(std::shared_ptr<Source> source) {
    SONDE_ASSIGN(Elf elf, isolated<Elf>(source->files(), [&] { return parse(source); }));
    elf.source_ = std::move(source);
    return elf;
}

Result<Elf> Elf::parse(std::shared_ptr<Source> source) {
    constexpr uint64_t kHeaderSize = 64;
    SONDE_ASSIGN(Buffer header, source->read({}, std::min(kHeaderSize, source->status().size)));
    ByteReader reader(header);
    if (as_text(reader.take(4)) != "\177ELF") return fail("it is not an ELF file");
    Elf elf;
    elf.source_ = std::move(source);
    elf.headers_.is_64_bit = reader.read<uint8_t>() == 2;
    if (reader.read<uint8_t>() == 2) return fail("it is big-endian");

    reader.seek(18);
    elf.headers_.cpu = cpu_of_elf_machine(reader.read<uint16_t>());
    reader.read<uint32_t>();  // Version.
    uint64_t entry = read_word(reader, elf.headers_.is_64_bit);
    Tables tables;
    tables.segments = FileOffset{read_word(reader, elf.headers_.is_64_bit)};
    tables.sections = FileOffset{read_word(reader, elf.headers_.is_64_bit)};
    reader.take(8);  // Flags, and sizes that the class fixes.
    tables.segment_count = reader.read<uint16_t>();
    reader.take(2);
    tables.section_count = reader.read<uint16_t>();
    tables.names_section = reader.read<uint16_t>();
    if (!reader.ok()) return fail("it is truncated: its ELF header is incomplete");
    if (tables.segment_count > kMaxSegments) return fail("it has over {} segments", kMaxSegments);

    SONDE_TRY(elf.read_segments(tables, entry));
    // The loader ignores sections, so a program with a damaged table still runs, and is profiled.
    if (!elf.read_sections(tables)) elf.headers_.sections.clear();
    elf.find_build_id();
    return elf;
}

Result<> Elf::read_segments(const Tables& tables, uint64_t entry) {
    uint64_t entry_size = headers_.is_64_bit ? 56 : 32;
    SONDE_ASSIGN(Buffer table, source_->read(tables.segments, entry_size * tables.segment_count));
    std::optional<uint64_t> lowest;
    for (ByteReader reader(table); !reader.done();) {
        auto word = [&] { return read_word(reader, headers_.is_64_bit); };
        Segment& segment = headers_.segments.emplace_back();
        segment.type = reader.read<uint32_t>();
        uint32_t flags = headers_.is_64_bit ? reader.read<uint32_t>() : 0;
        segment.offset = FileOffset{word()};
        uint64_t address = word();
        word();  // Physical address.
        segment.range = {ImageAddress{address}, word()};
        word();  // Size in memory.
        if (!headers_.is_64_bit) flags = reader.read<uint32_t>();
        segment.alignment = word();
        segment.executable = (flags & 1) != 0;
        if (segment.type == Segment::kLoad) lowest = std::min(lowest.value_or(address), address);
    }
    headers_.image_base = lowest.value_or(0);
    for (Segment& segment : headers_.segments) {
        segment.range.start = from_link_address(raw(segment.range.start));
    }
    has_entry_ = entry != 0;
    entry_ = from_link_address(entry);
    return {};
}

Result<> Elf::read_sections(const Tables& tables) {
    if (tables.sections == FileOffset{}) return {};
    uint64_t entry_size = headers_.is_64_bit ? 64 : 40;
    // Counts that do not fit the header's 16 bits are kept in section 0.
    SONDE_ASSIGN(Buffer table, source_->read(tables.sections, entry_size));
    ByteReader reader(table);
    Section first;
    parse_section(reader, *this, first);
    uint64_t count = tables.section_count != 0 ? tables.section_count : first.range.size;
    uint64_t names_section = tables.names_section != 0xffff ? tables.names_section : first.link;
    if (count > kMaxSections || names_section >= count) return fail("bad section table");

    SONDE_ASSIGN(table, source_->read(tables.sections, entry_size * count));
    reader = ByteReader(table);
    headers_.sections.resize(count);
    std::vector<uint32_t> name_offsets;
    name_offsets.reserve(count);
    for (Section& section : headers_.sections)
        name_offsets.push_back(parse_section(reader, *this, section));
    const Section& name_table = headers_.sections[names_section];
    SONDE_ASSIGN(Buffer names, source_->read(name_table.offset, std::min(name_table.range.size,
                                                                         kMaxSectionNamesSize)));
    for (size_t i = 0; i < count; i++) {
        Bytes name = Bytes(names).subspan(std::min<size_t>(name_offsets[i], names.size()));
        headers_.sections[i].name =
            string_at(name.first(std::min(name.size(), kMaxSectionName)), 0);
    }
    return {};
}

void Elf::find_build_id() {
    size_t areas = 0;
    auto search = [&](FileOffset offset, uint64_t size, uint64_t alignment) {
        if (!headers_.ids.build_id.empty() || ++areas > kMaxNoteAreas) return;
        auto notes = source_->read(offset, std::min(size, kMaxNotesSize));
        if (notes) headers_.ids.build_id = build_id_in_notes(*notes, alignment);
    };
    // Sections first: a debug file keeps the segment table, but not what it points to.
    for (const Section& section : headers_.sections) {
        if (section.type == Section::kNote)
            search(section.offset, section.range.size, section.alignment);
    }
    for (const Segment& segment : headers_.segments) {
        if (segment.type == Segment::kNote)
            search(segment.offset, segment.range.size, segment.alignment);
    }
}

Elf Elf::charged_to(Allowance& allowance) const {
    Elf copy = *this;
    copy.allowance_ = &allowance;
    return copy;
}

Elf Elf::reduced_to(std::span<const Section* const> kept, std::shared_ptr<Source> source) const {
    Elf copy = *this;
    copy.source_ = std::move(source);
    for (size_t i = 0; i < headers_.sections.size(); i++) {
        if (std::ranges::count(kept, &headers_.sections[i]) == 0)
            copy.headers_.sections[i].type = Section::kNoBits;
    }
    return copy;
}

std::optional<ImageAddress> Elf::mapping_start(FileOffset offset, uint64_t size) const {
    return locate_mapping(segments(), offset, size);
}

std::optional<uint64_t> Elf::code_shift() const {
    auto code = std::ranges::find_if(segments(), &Segment::is_code);
    if (code == segments().end()) return std::nullopt;
    return raw(code->range.start) - raw(code->offset);
}

Bytes find_note(Bytes notes, uint64_t alignment, std::string_view owner, uint32_t type) {
    uint64_t mask = alignment == 8 ? 7 : 3;
    for (ByteReader reader(notes); !reader.done();) {
        auto name_size = reader.read<uint32_t>();
        auto size = reader.read<uint32_t>();
        bool has_type = reader.read<uint32_t>() == type;
        Bytes name = reader.take(name_size);
        reader.seek((reader.position() + mask) & ~mask);
        Bytes content = reader.take(size);
        if (reader.ok() && has_type && string_at(name, 0) == owner) return content;
        reader.seek((reader.position() + mask) & ~mask);
    }
    return {};
}

Buffer build_id_in_notes(Bytes notes, uint64_t alignment) {
    constexpr uint32_t kBuildId = 3;
    Bytes id = find_note(notes, alignment, "GNU", kBuildId);
    return id.size() <= kMaxBuildIdSize ? Buffer(id.begin(), id.end()) : Buffer();
}

}  // namespace sonde::object
