#pragma once

#include <deque>
#include <vector>

#include "base/interned.hpp"
#include "debuginfo/dwarf/value.hpp"

namespace sonde::debuginfo::dwarf {

/// The layout that entries of one kind share.
struct Abbreviation {
    struct Field {
        Attribute attribute{};
        Form form{};
        /// The value itself, for Form::kImplicitConst.
        int64_t constant = 0;
    };

    Tag tag = Tag::kNull;
    bool has_children = false;
    std::vector<Field> fields;
    /// Of all values together, if each has a fixed size. Such an entry is skipped in one step.
    std::optional<uint32_t> size;
};

/// One unit's abbreviations. It parses only as far as it is asked to, since most units are needed
/// for nothing but their first entry.
class Abbreviations {
public:
    Abbreviations(Bytes section, uint64_t offset, Encoding encoding);

    /// Null if the table lacks the code. The result lives as long as this object.
    const Abbreviation* find(uint64_t code);
    /// How far in the section it has parsed.
    uint64_t position() const { return unparsed_.position(); }

private:
    bool parse_next();

    ByteReader unparsed_;
    bool has_ended_ = false;
    Encoding encoding_;
    std::deque<Abbreviation> parsed_;
    HashMap<uint64_t, const Abbreviation*> by_code_;
};

}  // namespace sonde::debuginfo::dwarf
