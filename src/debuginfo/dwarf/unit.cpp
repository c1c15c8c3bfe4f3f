#include "debuginfo/dwarf/unit.hpp"

#include "debuginfo/dwarf/file.hpp"

namespace sonde::debuginfo::dwarf {
namespace {

uint64_t number_at(Bytes table, uint64_t offset, size_t size) {
    ByteReader reader(table);
    reader.seek(offset);
    return read_number(reader, size);
}

/// Linkers leave these as the address of code that they have dropped. Offsets from such a base
/// would land on live code.
bool is_tombstone(uint64_t address) { return address <= 1 || address >= UINT64_MAX - 1; }

}  // namespace

Value Entry::find(Attribute attribute) const {
    if (abbreviation == nullptr) return {};
    const auto& fields = abbreviation->fields;
    auto wanted = std::ranges::find(fields, attribute, &Abbreviation::Field::attribute);
    if (wanted == fields.end()) return {};
    if (wanted->form == Form::kImplicitConst)
        return {wanted->form, static_cast<uint64_t>(wanted->constant)};
    ByteReader reader(values);
    for (auto field = fields.begin(); field != wanted; ++field)
        read_value(reader, field->form, unit->encoding());
    return read_value(reader, wanted->form, unit->encoding());
}

Entry Entry::first_child() const { return has_children() ? unit->entry_at(end) : Entry{}; }

Entry Entry::next_sibling() const { return unit->entry_at(unit->skip_tree(*this)); }

std::optional<Unit::Header> Unit::Header::parse(Bytes start, bool is_in_types_section) {
    enum : uint8_t { kType = 2, kSkeleton = 4, kSplitCompile = 5, kSplitType = 6 };
    ByteReader reader(start);
    Header header{.is_in_types_section = is_in_types_section};
    bool is_type_unit = is_in_types_section;
    Encoding& encoding = header.encoding;
    uint64_t length = read_initial_length(reader, encoding);
    header.unit_size = reader.position() + length;
    encoding.version = reader.read<uint16_t>();
    if (encoding.version >= 5) {
        auto kind = reader.read<uint8_t>();
        encoding.address_size = reader.read<uint8_t>();
        header.abbreviations = read_number(reader, encoding.offset_size);
        if (kind == kSkeleton || kind == kSplitCompile) header.split_id = reader.read<uint64_t>();
        is_type_unit = kind == kType || kind == kSplitType;
    } else {
        header.abbreviations = read_number(reader, encoding.offset_size);
        encoding.address_size = reader.read<uint8_t>();
    }
    if (is_type_unit) {
        header.signature = reader.read<uint64_t>();
        header.type_offset = read_number(reader, encoding.offset_size);
    }
    header.root_offset = reader.position();
    bool is_known = encoding.version >= 2 && encoding.version <= 5 &&
                    (encoding.address_size == 4 || encoding.address_size == 8);
    bool fits = length <= object::Source::kMaxRead && header.root_offset <= header.unit_size;
    return reader.ok() && is_known && fits ? std::optional(header) : std::nullopt;
}

Buffer Unit::read_start(uint64_t size) {
    Sections& sections = file_.sections();
    return (header_.is_in_types_section ? sections.types : sections.info)
        .read(offset_, std::min(size, header_.unit_size));
}

Unit::Loaded& Unit::load() {
    constexpr uint64_t kUsualRootSize = 512;
    if (!loaded_) {
        Sections& sections = file_.sections();
        loaded_ = std::make_unique<Loaded>(
            Loaded{{sections.abbreviations.whole(), shares_.abbreviations + header_.abbreviations,
                    encoding()},
                   read_start(kUsualRootSize)});
    }
    return *loaded_;
}

/// Gives an entry without a unit if the bytes make no sense.
Entry Unit::parse_entry(Bytes bytes, uint64_t offset) {
    if (!file_.spend(0)) return {.end = header_.unit_size};
    ByteReader reader(bytes);
    reader.seek(offset);
    uint64_t code = reader.uleb();
    uint64_t parsed = loaded_->abbreviations.position();
    const Abbreviation* abbreviation = code != 0 ? loaded_->abbreviations.find(code) : nullptr;
    size_t values = reader.position();
    if (abbreviation == nullptr) {
        if (code != 0) reader.fail();
    } else if (abbreviation->size) {
        reader.take(*abbreviation->size);
    } else {
        for (const auto& field : abbreviation->fields) read_value(reader, field.form, encoding());
    }
    if (!file_.spend(1 + loaded_->abbreviations.position() - parsed) || !reader.ok())
        return {.end = header_.unit_size};
    return {this, abbreviation, offset, reader.position(),
            bytes.subspan(values, reader.position() - values)};
}

Entry Unit::root() {
    Entry root = parse_entry(load().start, header_.root_offset);
    return root.unit != nullptr ? root : entry_at(header_.root_offset);
}

Entry Unit::entry_at(uint64_t offset) {
    // A unit may leave out the null entries at its end.
    if (offset >= header_.unit_size) return {.end = header_.unit_size};
    Loaded& loaded = load();
    if (loaded.whole.empty()) loaded.whole = read_start(header_.unit_size);
    Entry entry = parse_entry(loaded.whole, offset);
    if (entry.unit == nullptr) file_.is_damaged = true;
    return entry;
}

uint64_t Unit::skip_tree(const Entry& entry) {
    uint64_t depth = 0;
    for (Entry next = entry;;) {
        uint64_t offset = next.end;
        if (!next) {
            depth--;
        } else if (next.has_children()) {
            // GCC says where the sibling is, and Clang does not.
            Value sibling = next.find(Attribute::kSibling);
            if (sibling.form != Form::kRefAddr && sibling.number > offset) {
                offset = sibling.number;
            } else {
                depth++;
            }
        }
        if (depth == 0 || offset >= header_.unit_size) return offset;
        next = entry_at(offset);
    }
}

const Unit::Summary& Unit::summary() {
    if (!summary_) {
        bool was_loaded = loaded_ != nullptr;
        read_summary(root());
        if (!was_loaded) release();
    }
    return *summary_;
}

void Unit::read_summary(const Entry& root) {
    auto either = [&](Attribute standard, Attribute gnu) {
        Value value = root.find(standard);
        return value ? value : root.find(gnu);
    };
    // The bases come first, since the other values may be indexes that count from them.
    Summary& summary = summary_.emplace(Summary{});
    summary.address_base = either(Attribute::kAddressBase, Attribute::kGnuAddressBase).number;
    summary.split_ranges_base = root.find(Attribute::kGnuRangesBase).number;
    if (file_.is_split()) {
        // A split unit's tables begin after their headers, which DWARF 4 does not have.
        uint64_t length_size = encoding().offset_size == 8 ? 12 : 4;
        summary.string_offsets_base =
            shares_.string_offsets + (encoding().version >= 5 ? length_size + 4 : 0);
        summary.range_lists_base = shares_.range_lists + length_size + 8;
    } else {
        summary.string_offsets_base = root.find(Attribute::kStringOffsetsBase).number;
        summary.range_lists_base = root.find(Attribute::kRangeListsBase).number;
    }
    summary.split_id =
        encoding().version >= 5 ? header_.split_id : root.find(Attribute::kGnuDwoId).number;
    if (Value lines = root.find(Attribute::kLineProgram)) summary.line_program = lines.number;
    summary.base_address = address(root.find(Attribute::kLowPc)).value_or(0);
    summary.language = language_numbered(root.find(Attribute::kLanguage).number);
    summary.folder = text(root.find(Attribute::kCompilationFolder));
    summary.dwo_name = text(either(Attribute::kDwoName, Attribute::kGnuDwoName));
}

std::string Unit::text(const Value& value) {
    Sections& sections = file_.sections();
    switch (value.form) {
        case Form::kString: return std::string(value.text);
        case Form::kStrp: return sections.strings.text_at(value.number);
        case Form::kLineStrp: return sections.line_strings.text_at(value.number);
        case Form::kStrpSup:
        case Form::kGnuStrpAlt:
            if (file_.supplement() == nullptr) return {};
            return file_.supplement()->sections().strings.text_at(value.number);
        case Form::kStrx:
        case Form::kStrx1:
        case Form::kStrx2:
        case Form::kStrx3:
        case Form::kStrx4:
        case Form::kGnuStrIndex: {
            uint8_t size = encoding().offset_size;
            Buffer slot = sections.string_offsets.read(
                summary().string_offsets_base + value.number * size, size);
            return slot.size() == size ? sections.strings.text_at(number_at(slot, 0, size)) : "";
        }
        default: return {};
    }
}

uint64_t Unit::address_at(uint64_t index) {
    uint8_t size = encoding().address_size;
    return number_at(skeleton().file_.sections().addresses.whole(),
                     skeleton().summary().address_base + index * size, size);
}

std::optional<uint64_t> Unit::address(const Value& value) {
    switch (value.form) {
        case Form::kAddr: return value.number;
        case Form::kAddrx:
        case Form::kAddrx1:
        case Form::kAddrx2:
        case Form::kAddrx3:
        case Form::kAddrx4:
        case Form::kGnuAddrIndex: return address_at(value.number);
        default: return std::nullopt;
    }
}

Entry Unit::follow(const Value& reference) {
    switch (reference.form) {
        case Form::kRef1:
        case Form::kRef2:
        case Form::kRef4:
        case Form::kRef8:
        case Form::kRefUdata: return entry_at(reference.number);
        case Form::kRefAddr:
            // With link-time optimization, GCC refers from a .dwo file to a place that is lost.
            file_.is_damaged |= file_.is_split();
            return file_.is_split() ? Entry{} : file_.entry_at(reference.number);
        case Form::kRefSig8: return file_.type_with(reference.number);
        case Form::kRefSup4:
        case Form::kRefSup8:
        case Form::kGnuRefAlt:
            return file_.supplement() != nullptr ? file_.supplement()->entry_at(reference.number)
                                                 : Entry{};
        default: return {};
    }
}

void Unit::for_each_range(const Entry& entry, const RangeVisitor& visit) {
    if (Value list = entry.find(Attribute::kRanges)) {
        if (encoding().version >= 5) return read_range_list(list, visit);
        uint64_t base = skeleton_ != nullptr ? skeleton_->summary().split_ranges_base : 0;
        return read_ranges(base + list.number, visit);
    }
    Value high = entry.find(Attribute::kHighPc);
    if (auto low = high ? address(entry.find(Attribute::kLowPc)) : std::nullopt)
        visit(*low, address(high).value_or(*low + high.number));
}

/// The lists of DWARF 2 to 4.
void Unit::read_ranges(uint64_t offset, const RangeVisitor& visit) {
    uint8_t size = encoding().address_size;
    uint64_t sets_base = size == 4 ? UINT32_MAX : UINT64_MAX;
    uint64_t base = skeleton().summary().base_address;
    bool is_dropped = false;
    ByteReader reader(skeleton().file_.sections().ranges.whole());
    for (reader.seek(offset); file_.spend(1);) {
        uint64_t low = read_number(reader, size);
        uint64_t high = read_number(reader, size);
        if (!reader.ok() || (low == 0 && high == 0)) return;
        if (low == sets_base) {
            base = high;
            is_dropped = is_tombstone(base);
        } else if (!is_dropped) {
            visit(base + low, base + high);
        }
    }
}

/// The lists of DWARF 5.
void Unit::read_range_list(const Value& list, const RangeVisitor& visit) {
    enum : uint8_t {
        kIndexedBase = 1,
        kIndexedStartEnd,
        kIndexedStartLength,
        kOffsetPair,
        kBase,
        kStartEnd,
        kStartLength
    };
    // Before version 11, GCC left a split unit's lists with its skeleton.
    Unit& owner = file_.sections().range_lists.exists() ? *this : skeleton();
    Bytes lists = owner.file_.sections().range_lists.whole();
    uint64_t table = owner.summary().range_lists_base;
    uint8_t offset_size = encoding().offset_size;
    ByteReader reader(lists);
    reader.seek(list.form == Form::kRnglistx
                    ? table + number_at(lists, table + list.number * offset_size, offset_size)
                    : owner.shares_.range_lists + list.number);
    auto indexed = [&] { return address_at(reader.uleb()); };
    auto direct = [&] { return read_number(reader, encoding().address_size); };
    uint64_t base = skeleton().summary().base_address;
    bool is_dropped = false;
    while (file_.spend(1)) {
        auto kind = reader.read<uint8_t>();
        uint64_t low = 0;
        uint64_t high = 0;
        switch (kind) {
            case kIndexedBase:
            case kBase:
                base = kind == kBase ? direct() : indexed();
                is_dropped = is_tombstone(base);
                continue;
            case kOffsetPair:
                low = base + reader.uleb();
                high = base + reader.uleb();
                if (is_dropped) continue;
                break;
            case kIndexedStartEnd:
            case kStartEnd:
                low = kind == kStartEnd ? direct() : indexed();
                high = kind == kStartEnd ? direct() : indexed();
                break;
            case kIndexedStartLength:
            case kStartLength:
                low = kind == kStartLength ? direct() : indexed();
                high = low + reader.uleb();
                break;
            default: return;
        }
        if (reader.ok()) visit(low, high);
    }
}

}  // namespace sonde::debuginfo::dwarf
