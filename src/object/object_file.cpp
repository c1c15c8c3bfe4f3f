#include "object/object_file.hpp"

#include <algorithm>
#include <array>

#include "base/byte_reader.hpp"
#include "base/gzip.hpp"
#include "object/isolated.hpp"

namespace sonde::object {
namespace {

struct CpuName {
    Cpu cpu;
    std::string_view name;
};
constexpr std::array kCpus{CpuName{Cpu::kAmd64, "x86_64"}, CpuName{Cpu::kArm64, "aarch64"},
                           CpuName{Cpu::kI386, "x86"}};

/// Shorter than `range` if its segment ends first.
Result<Extent> locate_in_file(std::span<const Segment> segments, ImageRange range) {
    for (const Segment& segment : segments) {
        if (segment.type != Segment::kLoad || !segment.range.contains(range.start)) continue;
        uint64_t skipped = raw(range.start) - raw(segment.range.start);
        return Extent{FileOffset{raw(segment.offset) + skipped},
                      std::min(range.size, segment.range.size - skipped)};
    }
    return fail("nothing is loaded at {:#x}", raw(range.start));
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

std::optional<ImageAddress> ObjectFile::mapping_start(FileOffset offset, uint64_t /*size*/) const {
    // Windows and macOS report a whole image as one mapping.
    return ImageAddress{raw(offset)};
}

void ObjectFile::add_section_and_segment(Section section) {
    headers_.segments.push_back({section.type != Section::kNoBits ? Segment::kLoad : 0,
                                 section.executable, section.offset, section.range});
    headers_.sections.push_back(std::move(section));
}

const Section* ObjectFile::section(std::string_view name) const {
    for (const Section& section : sections()) {
        bool old_style = section.name.starts_with(".zdebug") &&
                         std::string_view(section.name).substr(2) == name.substr(1);
        if ((section.name == name || old_style) && section.type != Section::kNoBits)
            return &section;
    }
    return nullptr;
}

const Section* ObjectFile::code_section_at(ImageAddress address) const {
    auto found = std::ranges::find_if(sections(), [&](const Section& section) {
        return section.executable && section.range.contains(address);
    });
    return found == sections().end() ? nullptr : &*found;
}

Result<> ObjectFile::charge(Extent stored, uint64_t size) const {
    if (allowance_ == nullptr) return {};
    // A hostile file can claim a huge table for free, as a hole or as highly compressed data. No
    // real table is like that.
    auto is_hollow = [&] {
        constexpr uint64_t kBestCompression = 100;
        if (size != stored.size) return size / kBestCompression > stored.size;
        auto middle = source_->read(FileOffset{raw(stored.start) + size / 2}, 256 * kKiB);
        return middle && std::ranges::all_of(*middle, [](uint8_t byte) { return byte == 0; });
    };
    if ((size < 16 * kMiB || !is_hollow()) && allowance_->take(size)) return {};
    allowance_->refuse();
    return fail("it has a table of {}, which is too large", size_text(size));
}

Result<Buffer> ObjectFile::read(const Section& section, Decompressors decompressors) const {
    if (section.type == Section::kNoBits) return Buffer{};
    Extent stored{section.offset, section.range.size};
    SONDE_TRY(charge(stored, stored.size));
    SONDE_ASSIGN(Buffer bytes, source_->read(stored.start, stored.size));
    if (!section.is_compressed()) return bytes;
    ByteReader reader(bytes);
    uint64_t size = 0;
    Decompressor decompress = decompressors.zlib != nullptr ? decompressors.zlib : inflate_isolated;
    if (section.has_compression_header) {
        constexpr uint32_t kZlib = 1;
        constexpr uint32_t kZstd = 2;
        auto method = reader.read<uint32_t>();
        if (method == kZstd && decompressors.zstd != nullptr) {
            decompress = decompressors.zstd;
        } else if (method != kZlib) {
            return fail("{} is not compressed with zlib", section.name);
        }
        if (is_64_bit()) reader.read<uint32_t>();
        size = is_64_bit() ? reader.read<uint64_t>() : reader.read<uint32_t>();
        reader.take(is_64_bit() ? 8 : 4);  // Alignment.
    } else {
        reader.take(4);  // "ZLIB".
        size = reader.big_endian(8);
    }
    if (size > Source::kMaxRead) return fail("{} is too large", section.name);
    SONDE_TRY(charge(stored, size));
    return decompress(reader.take(reader.remaining()), size);
}

Result<Buffer> ObjectFile::read(ImageRange range) const {
    SONDE_ASSIGN(Extent part, locate_in_file(segments(), range));
    SONDE_TRY(charge(part, part.size));
    return source_->read(part.start, part.size);
}

Buffer ObjectFile::read_or_empty(ImageRange range) const {
    auto bytes = read(range);
    return bytes ? *std::move(bytes) : Buffer();
}

Result<Buffer> read_image(const Source& source, std::span<const Segment> segments,
                          ImageRange range) {
    SONDE_ASSIGN(Extent part, locate_in_file(segments, range));
    return source.read(part.start, part.size);
}

std::optional<ImageAddress> locate_mapping(std::span<const Segment> segments, FileOffset offset,
                                           uint64_t size) {
    // lld and mold pack several segments into one page of the file, each at a different distance
    // from its address. The mapping is executable, so an executable segment decides. A loader maps
    // a segment's own pages, except that it may map the first one over the whole image.
    constexpr uint64_t kPage = 4 * kKiB;
    const Segment* best = nullptr;
    std::tuple<bool, bool, bool, uint64_t> best_fit{};
    for (const Segment& segment : segments) {
        if (!segment.overlaps(offset, size)) continue;
        uint64_t end = raw(segment.offset) + segment.range.size;
        bool starts_alike = raw(segment.offset) - raw(offset) < kPage;
        bool ends_alike = raw(offset) + size - end < kPage;
        uint64_t shared =
            std::min(raw(offset) + size, end) - std::max(raw(offset), raw(segment.offset));
        std::tuple fit{segment.executable, starts_alike, starts_alike && ends_alike,
                       starts_alike ? 0 : shared};
        if (best == nullptr || fit > best_fit) {
            best = &segment;
            best_fit = fit;
        }
    }
    return best != nullptr ? std::optional(best->address_of(offset)) : std::nullopt;
}

}  // namespace sonde::object
