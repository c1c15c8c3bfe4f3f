#include "debuginfo/dwarf/abbreviations.hpp"

namespace sonde::debuginfo::dwarf {

Abbreviations::Abbreviations(Bytes section, uint64_t offset, Encoding encoding)
    : unparsed_(section), encoding_(encoding) {
    unparsed_.seek(offset);
}

const Abbreviation* Abbreviations::find(uint64_t code) {
    while (true) {
        if (auto found = by_code_.find(code); found != by_code_.end()) return found->second;
        // What follows the end is another unit's table.
        has_ended_ = has_ended_ || !parse_next();
        if (has_ended_) return nullptr;
    }
}

bool Abbreviations::parse_next() {
    // A field can take no bytes in an entry, so their number must be bounded. Real ones have 20.
    constexpr size_t kMaxFields = 256;
    uint64_t code = unparsed_.uleb();
    if (code == 0) return false;
    Abbreviation next{static_cast<Tag>(unparsed_.uleb()), unparsed_.read<uint8_t>() != 0, {}, 0};
    while (true) {
        Abbreviation::Field field{static_cast<Attribute>(unparsed_.uleb()),
                                  static_cast<Form>(unparsed_.uleb())};
        if (field.form == Form::kAbsent) break;
        if (next.fields.size() == kMaxFields) return false;
        if (field.form == Form::kImplicitConst) field.constant = unparsed_.sleb();
        next.fields.push_back(field);
        std::optional<uint8_t> size = fixed_size(field.form, encoding_);
        next.size = size && next.size ? std::optional(*next.size + *size) : std::nullopt;
    }
    if (!unparsed_.ok() || next.tag == Tag::kNull) return false;
    by_code_.try_emplace(code, &parsed_.emplace_back(std::move(next)));
    return true;
}

}  // namespace sonde::debuginfo::dwarf
