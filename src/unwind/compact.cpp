#include "unwind/compact.hpp"

#include "base/byte_reader.hpp"

namespace sonde::unwind {
namespace {

uint32_t word_at(Bytes section, uint64_t offset) {
    ByteReader reader(section);
    reader.seek(offset);
    return reader.read<uint32_t>();
}

void read_page(Bytes section, uint64_t page, uint32_t first, std::vector<CompactEntry>& entries) {
    constexpr uint32_t kRegular = 2;
    constexpr uint32_t kCompressed = 3;
    uint64_t common = word_at(section, 4);
    uint64_t common_count = word_at(section, 8);
    ByteReader reader(section);
    reader.seek(page);
    auto kind = reader.read<uint32_t>();
    auto [rows, count, own] = reader.read<std::array<uint16_t, 3>>();
    reader.seek(page + rows);
    // Pages that overlap could otherwise multiply the rows.
    for (; count > 0 && reader.remaining() >= 4 && entries.size() < section.size() / 4; count--) {
        auto row = reader.read<uint32_t>();
        if (kind == kRegular) entries.push_back({row, reader.read<uint32_t>()});
        if (kind != kCompressed) continue;
        uint64_t index = row >> 24;
        uint64_t place =
            index < common_count ? common + 4 * index : page + own + 4 * (index - common_count);
        entries.push_back({first + (row & 0xffffff), word_at(section, place)});
    }
}

}  // namespace

std::vector<CompactEntry> parse_compact_unwind(Bytes section) {
    std::vector<CompactEntry> entries;
    if (word_at(section, 0) != 1) return entries;
    ByteReader index(section);
    index.seek(word_at(section, 20));
    for (uint32_t count = word_at(section, 24); count > 0 && index.remaining() >= 12; count--) {
        auto [first, page, handlers] = index.read<std::array<uint32_t, 3>>();
        // The last only tells where the code ends.
        if (count == 1 || page == 0) {
            entries.push_back({first, 0});
            break;
        }
        read_page(section, page, first, entries);
    }
    if (!std::ranges::is_sorted(entries, {}, &CompactEntry::start)) entries.clear();
    return entries;
}

}  // namespace sonde::unwind
