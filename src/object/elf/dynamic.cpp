#include "object/elf/dynamic.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"

namespace sonde::object {

LoaderInfo read_loader_info(const Elf& elf) {
    constexpr uint32_t kDynamicSegment = 2;
    enum Tag : uint8_t { kEnd = 0, kNeeded = 1, kStrings = 5, kName = 14, kForDebugger = 21 };
    constexpr uint64_t kLongestName = 256;
    auto segment = std::ranges::find(elf.segments(), kDynamicSegment, &Segment::type);
    if (segment == elf.segments().end()) return {.is_program = true};
    Buffer bytes =
        elf.read_or_empty({segment->range.start, std::min(segment->range.size, 16 * kKiB)});
    std::vector<std::array<uint64_t, 2>> entries;
    uint64_t strings = 0;
    for (ByteReader reader(bytes); !reader.done();) {
        auto [tag, value] = entries.emplace_back(reader.read<std::array<uint64_t, 2>>());
        if (tag == kEnd) break;
        if (tag == kStrings) strings = value;
    }
    auto text_at = [&](uint64_t offset) {
        return std::string(string_at(
            elf.read_or_empty({elf.from_link_address(strings + offset), kLongestName}), 0));
    };
    LoaderInfo info;
    for (auto [tag, value] : entries) {
        if (tag == kNeeded) info.needed.push_back(text_at(value));
        if (tag == kName) info.name = text_at(value);
        info.is_program |= tag == kForDebugger;
    }
    return info;
}

}  // namespace sonde::object
