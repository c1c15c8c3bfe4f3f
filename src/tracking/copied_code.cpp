#include "tracking/copied_code.hpp"

#include <algorithm>

#include "tracking/modules.hpp"
#include "tracking/system.hpp"

namespace sonde::tracking {
namespace {

/// Compares some pieces from all over `range`.
bool holds_code_of(const object::Elf& elf, ImageRange range, uint32_t pid, uint64_t bias) {
    constexpr uint64_t kPieces = 8;
    std::array<uint8_t, 256> buffer{};
    for (uint64_t piece = 0; piece < kPieces; piece++) {
        uint64_t skipped = range.size / kPieces * piece;
        ImageRange part{ImageAddress{raw(range.start) + skipped},
                        std::min<uint64_t>(buffer.size(), range.size - skipped)};
        Bytes found = read_code(pid, bias + raw(part.start), std::span(buffer).first(part.size));
        if (found.empty() || !std::ranges::equal(found, elf.read_or_empty(part))) return false;
    }
    return true;
}

/// The copy, if the binary is loaded with `bias`.
std::optional<MappedFile> copy_with_bias(const MappedFile& anonymous, MappedFile binary,
                                         const object::Elf& elf, uint64_t bias) {
    for (const object::Segment& segment : elf.segments()) {
        Address code = bias + raw(segment.range.start);
        Address start = std::max(anonymous.start, code);
        Address end = std::min(anonymous.start + anonymous.size, code + segment.range.size);
        if (!segment.is_code() || start >= end ||
            !holds_code_of(elf, {ImageAddress{start - bias}, end - start}, anonymous.pid, bias))
            continue;
        binary.start = start;
        binary.size = end - start;
        binary.offset = FileOffset{raw(segment.offset) + start - code};
        binary.is_copy = true;
        return binary;
    }
    return std::nullopt;
}

}  // namespace

std::optional<MappedFile> recognize_copy(const MappedFile& anonymous, const MappedFile& neighbour) {
    auto elf = open_mapped(neighbour);
    if (!elf) return std::nullopt;
    // Several segments can share the neighbour's first page, so each is tried.
    for (const object::Segment& segment : elf->segments()) {
        if (!segment.overlaps(neighbour.offset, neighbour.size)) continue;
        uint64_t bias = neighbour.start - raw(segment.address_of(neighbour.offset));
        if (auto copy = copy_with_bias(anonymous, neighbour, *elf, bias)) return copy;
    }
    return std::nullopt;
}

}  // namespace sonde::tracking
