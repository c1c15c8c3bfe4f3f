#include "object/elf.hpp"

#include <algorithm>
#include <array>

#include "base/byte_reader.hpp"
#include "base/gzip.hpp"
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

struct CpuName {
    Cpu cpu;
    uint16_t machine;
    std::string_view name;
};
constexpr std::array kCpus{CpuName{Cpu::kAmd64, 62, "x86_64"}, CpuName{Cpu::kArm64, 183, "aarch64"},
                           CpuName{Cpu::kI386, 3, "x86"}};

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
    section.compressed = (flags & kCompressed) != 0;
    section.range.start = elf.from_link_address(word());
    section.offset = FileOffset{word()};
    section.range.size = word();
    section.link = reader.read<uint32_t>();
    reader.read<uint32_t>();
    section.alignment = word();
    section.entry_size = word();
    return name;
}

struct FilePart {
    FileOffset offset{};
    uint64_t size = 0;
};

/// Shorter than `range` if its segment ends first.
Result<FilePart> locate_in_file(std::span<const Segment> segments, ImageRange range) {
    for (const Segment& segment : segments) {
        if (segment.type != Segment::kLoad || !segment.range.contains(range.start)) continue;
        uint64_t skipped = raw(range.start) - raw(segment.range.start);
        return FilePart{FileOffset{raw(segment.offset) + skipped},
                        std::min(range.size, segment.range.size - skipped)};
    }
    return fail("nothing is loaded at {:#x}", raw(range.start));
}

Result<Elf> open_with(decltype(Elf::parse) parse, const std::string& path) {
    SONDE_ASSIGN(auto source, Source::open(path));
    auto elf = parse(std::move(source));
    if (!elf) return within(path, elf.error());
    return elf;
}

Result<Buffer> inflate_isolated(Bytes compressed, uint64_t size) {
    if (isolator == nullptr) return inflate_exactly(compressed, size);
    SONDE_ASSIGN(Buffer bytes, isolator({}, [&] {
                     auto inflated = inflate_exactly(compressed, size);
                     return inflated ? *std::move(inflated) : Buffer();
                 }));
    if (bytes.size() != size) return fail("its compressed data is damaged");
    return bytes;
}

}  // namespace

std::string_view cpu_name(Cpu cpu) {
    auto found = std::ranges::find(kCpus, cpu, &CpuName::cpu);
    return found == kCpus.end() ? "" : found->name;
}

Cpu cpu_named(std::string_view name) {
    auto found = std::ranges::find(kCpus, name, &CpuName::name);
    return found == kCpus.end() ? Cpu::kUnknown : found->cpu;
}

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
    elf.is_64_bit_ = reader.read<uint8_t>() == 2;
    if (reader.read<uint8_t>() == 2) return fail("it is big-endian");

    reader.seek(18);
    auto cpu = std::ranges::find(kCpus, reader.read<uint16_t>(), &CpuName::machine);
    if (cpu != kCpus.end()) elf.cpu_ = cpu->cpu;
    reader.read<uint32_t>();  // Version.
    uint64_t entry = read_word(reader, elf.is_64_bit_);
    Tables tables;
    tables.segments = FileOffset{read_word(reader, elf.is_64_bit_)};
    tables.sections = FileOffset{read_word(reader, elf.is_64_bit_)};
    reader.take(8);  // Flags, and sizes that the class fixes.
    tables.segment_count = reader.read<uint16_t>();
    reader.take(2);
    tables.section_count = reader.read<uint16_t>();
    tables.names_section = reader.read<uint16_t>();
    if (!reader.ok()) return fail("it is truncated: its ELF header is incomplete");
    if (tables.segment_count > kMaxSegments) return fail("it has over {} segments", kMaxSegments);

    SONDE_TRY(elf.read_segments(tables, entry));
    // The loader ignores sections, so a program with a damaged table still runs, and is profiled.
    if (!elf.read_sections(tables)) elf.sections_.clear();
    elf.find_build_id();
    return elf;
}

Result<> Elf::read_segments(const Tables& tables, uint64_t entry) {
    uint64_t entry_size = is_64_bit_ ? 56 : 32;
    SONDE_ASSIGN(Buffer table, source_->read(tables.segments, entry_size * tables.segment_count));
    std::optional<uint64_t> lowest;
    for (ByteReader reader(table); !reader.done();) {
        auto word = [&] { return read_word(reader, is_64_bit_); };
        Segment& segment = segments_.emplace_back();
        segment.type = reader.read<uint32_t>();
        uint32_t flags = is_64_bit_ ? reader.read<uint32_t>() : 0;
        segment.offset = FileOffset{word()};
        uint64_t address = word();
        word();  // Physical address.
        segment.range = {ImageAddress{address}, word()};
        word();  // Size in memory.
        if (!is_64_bit_) flags = reader.read<uint32_t>();
        segment.alignment = word();
        segment.executable = (flags & 1) != 0;
        if (segment.type == Segment::kLoad) lowest = std::min(lowest.value_or(address), address);
    }
    image_base_ = lowest.value_or(0);
    for (Segment& segment : segments_) {
        segment.range.start = from_link_address(raw(segment.range.start));
    }
    has_entry_ = entry != 0;
    entry_ = from_link_address(entry);
    return {};
}

Result<> Elf::read_sections(const Tables& tables) {
    if (tables.sections == FileOffset{}) return {};
    uint64_t entry_size = is_64_bit_ ? 64 : 40;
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
    sections_.resize(count);
    std::vector<uint32_t> name_offsets;
    name_offsets.reserve(count);
    for (Section& section : sections_)
        name_offsets.push_back(parse_section(reader, *this, section));
    const Section& name_table = sections_[names_section];
    SONDE_ASSIGN(Buffer names, source_->read(name_table.offset, std::min(name_table.range.size,
                                                                         kMaxSectionNamesSize)));
    for (size_t i = 0; i < count; i++) {
        Bytes name = Bytes(names).subspan(std::min<size_t>(name_offsets[i], names.size()));
        sections_[i].name = string_at(name.first(std::min(name.size(), kMaxSectionName)), 0);
    }
    return {};
}

void Elf::find_build_id() {
    size_t areas = 0;
    auto look = [&](FileOffset offset, uint64_t size, uint64_t alignment) {
        if (!build_id_.empty() || ++areas > kMaxNoteAreas) return;
        auto notes = source_->read(offset, std::min(size, kMaxNotesSize));
        if (notes) build_id_ = build_id_in_notes(*notes, alignment);
    };
    // Sections first: a debug file keeps the segment table, but not what it points to.
    for (const Section& section : sections_) {
        if (section.type == Section::kNote)
            look(section.offset, section.range.size, section.alignment);
    }
    for (const Segment& segment : segments_) {
        if (segment.type == Segment::kNote)
            look(segment.offset, segment.range.size, segment.alignment);
    }
}

const Section* Elf::section(std::string_view name) const {
    for (const Section& section : sections_) {
        bool old_style = section.name.starts_with(".zdebug") &&
                         std::string_view(section.name).substr(2) == name.substr(1);
        if ((section.name == name || old_style) && section.type != Section::kNoBits)
            return &section;
    }
    return nullptr;
}

const Section* Elf::code_section_at(ImageAddress address) const {
    auto found = std::ranges::find_if(sections_, [&](const Section& section) {
        return section.executable && section.range.contains(address);
    });
    return found == sections_.end() ? nullptr : &*found;
}

Elf Elf::charged_to(Allowance& allowance) const {
    Elf copy = *this;
    copy.allowance_ = &allowance;
    return copy;
}

Elf Elf::reduced_to(std::span<const Section* const> kept, std::shared_ptr<Source> source) const {
    Elf copy = *this;
    copy.source_ = std::move(source);
    for (size_t i = 0; i < sections_.size(); i++) {
        if (std::ranges::count(kept, &sections_[i]) == 0) copy.sections_[i].type = Section::kNoBits;
    }
    return copy;
}

Result<> Elf::charge(FileOffset offset, uint64_t stored_size, uint64_t size) const {
    if (allowance_ == nullptr) return {};
    // A hole in a file, or its compressed form, costs its maker nothing. No real table is like
    // that.
    auto is_hollow = [&] {
        constexpr uint64_t kBestCompression = 100;
        if (size != stored_size) return size / kBestCompression > stored_size;
        auto middle = source_->read(FileOffset{raw(offset) + size / 2}, 256 * kKiB);
        return middle && std::ranges::all_of(*middle, [](uint8_t byte) { return byte == 0; });
    };
    if ((size < 16 * kMiB || !is_hollow()) && allowance_->take(size)) return {};
    allowance_->refuse();
    return fail("it has a table of {}, which is too large", size_text(size));
}

Result<Buffer> Elf::read(const Section& section) const {
    if (section.type == Section::kNoBits) return Buffer{};
    SONDE_TRY(charge(section.offset, section.range.size, section.range.size));
    SONDE_ASSIGN(Buffer bytes, source_->read(section.offset, section.range.size));
    ByteReader reader(bytes);
    uint64_t size = 0;
    if (section.compressed) {
        constexpr uint32_t kZlib = 1;
        if (reader.read<uint32_t>() != kZlib)
            return fail("{} is not compressed with zlib", section.name);
        if (is_64_bit_) reader.read<uint32_t>();
        size = read_word(reader, is_64_bit_);
        read_word(reader, is_64_bit_);  // Alignment.
    } else if (section.name.starts_with(".zdebug")) {
        reader.take(4);  // "ZLIB", then the size, big-endian.
        for (uint8_t byte : reader.take(8)) size = size << 8 | byte;
    } else {
        return bytes;
    }
    if (size > Source::kMaxRead) return fail("{} is too large", section.name);
    SONDE_TRY(charge(section.offset, bytes.size(), size));
    return inflate_isolated(reader.take(reader.remaining()), size);
}

Result<Buffer> Elf::read(ImageRange range) const {
    SONDE_ASSIGN(FilePart part, locate_in_file(segments_, range));
    SONDE_TRY(charge(part.offset, part.size, part.size));
    return source_->read(part.offset, part.size);
}

Result<Buffer> read_image(const Source& source, std::span<const Segment> segments,
                          ImageRange range) {
    SONDE_ASSIGN(FilePart part, locate_in_file(segments, range));
    return source.read(part.offset, part.size);
}

std::optional<ImageAddress> locate_mapping(std::span<const Segment> segments, FileOffset offset,
                                           uint64_t size) {
    // lld and mold pack several segments into one page of the file, each at a different distance
    // from its address. The mapping is executable, so an executable segment decides.
    const Segment* best = nullptr;
    std::pair<bool, uint64_t> best_fit{false, 0};
    for (const Segment& segment : segments) {
        uint64_t start = std::max(raw(offset), raw(segment.offset));
        uint64_t end = std::min(raw(offset) + size, raw(segment.offset) + segment.range.size);
        if (segment.type != Segment::kLoad || start >= end) continue;
        if (std::pair fit{segment.executable, end - start}; fit > best_fit) {
            best = &segment;
            best_fit = fit;
        }
    }
    if (best == nullptr) return std::nullopt;
    return ImageAddress{raw(best->range.start) + raw(offset) - raw(best->offset)};
}

Buffer build_id_in_notes(Bytes notes, uint64_t alignment) {
    constexpr uint32_t kBuildId = 3;
    uint64_t mask = alignment == 8 ? 7 : 3;
    for (ByteReader reader(notes); !reader.done();) {
        auto name_size = reader.read<uint32_t>();
        auto size = reader.read<uint32_t>();
        auto type = reader.read<uint32_t>();
        Bytes name = reader.take(name_size);
        reader.seek((reader.position() + mask) & ~mask);
        Bytes id = reader.take(size);
        if (reader.ok() && type == kBuildId && string_at(name, 0) == "GNU" &&
            size <= kMaxBuildIdSize) {
            return {id.begin(), id.end()};
        }
        reader.seek((reader.position() + mask) & ~mask);
    }
    return {};
}

}  // namespace sonde::object
