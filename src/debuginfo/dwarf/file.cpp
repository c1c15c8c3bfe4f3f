#include "debuginfo/dwarf/file.hpp"

namespace sonde::debuginfo::dwarf {
namespace {

/// Real files take about one step for each byte, and a few dozen for each address.
constexpr uint64_t kStepsPerByte = 64;
constexpr uint64_t kLeastSteps = 1 << 27;

/// Where a .dwp file has each unit's share of the other sections, by the unit's offset.
HashMap<uint64_t, Unit::Shares> read_package_index(Bytes index) {
    // The columns' ids. Before version 5, the last is that of another section, and goes unused.
    enum : uint8_t { kInfo = 1, kAbbreviations = 3, kStringOffsets = 6, kRangeLists = 8 };
    constexpr uint64_t kSlotSize = 12;
    ByteReader reader(index);
    auto [version, column_count, unit_count, slot_count] = reader.read<std::array<uint32_t, 4>>();
    reader.take(slot_count * kSlotSize);
    Bytes column_ids = reader.take(uint64_t{column_count} * sizeof(uint32_t));
    HashMap<uint64_t, Unit::Shares> shares;
    for (uint32_t row = 0; row < unit_count && !column_ids.empty() && reader.ok(); row++) {
        std::array<uint32_t, kRangeLists + 1> offsets{};
        for (ByteReader ids(column_ids); !ids.done();) {
            auto id = ids.read<uint32_t>();
            offsets[id < offsets.size() ? id : 0] = reader.read<uint32_t>();
        }
        shares[offsets[kInfo]] = {offsets[kAbbreviations], offsets[kStringOffsets],
                                  offsets[kRangeLists]};
    }
    return shares;
}

}  // namespace

DwarfFile::DwarfFile(const object::ObjectFile& file, Role role, DwarfFile* supplement)
    : sections_(file, role == Role::kSplit ? ".dwo" : ""),
      role_(role),
      supplement_(supplement),
      steps_left_(kLeastSteps + kStepsPerByte * file.source().status().size) {
    list_units(sections_.info, units_);
}

void DwarfFile::list_units(Section& section, std::deque<Unit>& units) {
    auto shares = read_package_index(sections_.package_index.whole());
    for (uint64_t offset = 0;;) {
        Buffer start = section.read(offset, Unit::Header::kMaxSize);
        // Linkers pad the section with zeros.
        if (std::ranges::all_of(start, [](uint8_t byte) { return byte == 0; })) return;
        std::optional<Unit::Header> header =
            Unit::Header::parse(start, &section == &sections_.types);
        if (!header) break;
        auto share = shares.find(offset);
        units.emplace_back(*this, offset, *header,
                           share != shares.end() ? share->second : Unit::Shares{});
        offset += header->unit_size;
    }
    is_damaged = true;
}

Entry DwarfFile::entry_at(uint64_t offset) {
    auto after = std::ranges::upper_bound(units_, offset, {}, &Unit::offset);
    if (after == units_.begin()) return {};
    Unit& unit = *(after - 1);
    return unit.entry_at(offset - unit.offset());
}

Entry DwarfFile::type_with(uint64_t signature) {
    if (is_split()) return {};
    if (!type_units_) {
        type_units_.emplace();
        list_units(sections_.types, older_type_units_);
        for (std::deque<Unit>* units : {&units_, &older_type_units_}) {
            for (Unit& unit : *units) {
                if (unit.header().type_offset != 0)
                    type_units_->try_emplace(unit.header().signature, &unit);
            }
        }
    }
    auto found = type_units_->find(signature);
    if (found == type_units_->end()) return {};
    return found->second->entry_at(found->second->header().type_offset);
}

Unit* DwarfFile::split_unit(uint64_t id) {
    if (split_units_.empty()) {
        for (Unit& unit : units_) {
            if (unit.header().type_offset == 0)
                split_units_.try_emplace(unit.summary().split_id, &unit);
        }
    }
    auto found = split_units_.find(id);
    return found != split_units_.end() ? found->second : nullptr;
}

}  // namespace sonde::debuginfo::dwarf
