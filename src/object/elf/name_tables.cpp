#include "object/elf/name_tables.hpp"

#include <algorithm>
#include <map>

namespace sonde::object {
namespace {

struct CopiedSections {
    bool read(uint64_t start, std::span<uint8_t> buffer) const {
        auto after = by_offset.upper_bound(start);
        if (after == by_offset.begin()) return false;
        const auto& [offset, bytes] = *--after;
        if (start - offset + buffer.size() > bytes.size()) return false;
        std::ranges::copy(Bytes(bytes).subspan(start - offset, buffer.size()), buffer.begin());
        return true;
    }

    std::map<uint64_t, Buffer> by_offset;
    Allowance allowance;
};

}  // namespace

std::optional<Elf> copy_name_tables(const Elf& elf) {
    // Samples queue up meanwhile.
    constexpr uint64_t kLargestCopy = 16 * kMiB;
    std::vector<const Section*> sections;
    uint64_t size = 0;
    for (std::string_view name : {".symtab", ".strtab", ".dynsym", ".dynstr", ".eh_frame",
                                  ".gopclntab", ".go.module", ".gnu_debugdata", ".gnu_debuglink"}) {
        const Section* section = elf.section(name);
        if (section == nullptr) continue;
        sections.push_back(section);
        size += std::min(section->range.size, kLargestCopy + 1);
    }
    auto copy = std::make_shared<CopiedSections>();
    if (size > kLargestCopy || !copy->allowance.take(size)) return std::nullopt;
    for (const Section* section : sections) {
        if (auto bytes = elf.source().read(section->offset, section->range.size))
            copy->by_offset[raw(section->offset)] = *std::move(bytes);
    }
    if (!elf.source().is_unchanged()) return std::nullopt;
    auto read = [copy](uint64_t start, std::span<uint8_t> buffer) {
        return copy->read(start, buffer);
    };
    return elf.reduced_to(sections, Source::of_copy(read, elf.source().status()));
}

}  // namespace sonde::object
