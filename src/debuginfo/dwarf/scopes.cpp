#include "debuginfo/dwarf/scopes.hpp"

#include <algorithm>

namespace sonde::debuginfo::dwarf {
namespace {

bool is_type(Tag tag) {
    return tag == Tag::kClass || tag == Tag::kStructure || tag == Tag::kUnion ||
           tag == Tag::kEnumeration;
}

bool is_scope(Tag tag) {
    return is_type(tag) || tag == Tag::kNamespace || tag == Tag::kModule || tag == Tag::kFunction;
}

/// False for an entry that only repeats or continues another, or that the linker tells apart.
bool can_have_namesakes(const Entry& entry) {
    if (entry.find(Attribute::kSpecification) || entry.find(Attribute::kAbstractOrigin))
        return false;
    if (is_type(entry.tag())) return entry.has_children() || !entry.find(Attribute::kDeclaration);
    return entry.tag() == Tag::kFunction && !entry.find(Attribute::kExternal) &&
           !entry.find(Attribute::kLinkageName) && !entry.find(Attribute::kMipsLinkageName);
}

}  // namespace

Scopes::Scopes(Unit& unit) : unit_(unit) {
    // A unit stores each name once, so names can be compared without being read.
    using Key = std::tuple<Index, bool, uint64_t, std::string_view>;
    HashMap<Key, Index> first_with;
    std::vector<Index> open{kNone};
    for (uint64_t offset = unit.root().end; !open.empty();) {
        Entry entry = unit.entry_at(offset);
        offset = entry.end;
        if (!entry) {
            open.pop_back();
            continue;
        }
        has_parameters_ = has_parameters_ || entry.tag() == Tag::kParameter;
        Index scope = open.back();
        if (is_scope(entry.tag())) {
            Index row = next_index(rows_);
            rows_.push_back({entry.offset, scope, row});
            if (can_have_namesakes(entry)) {
                Value name = entry.find(Attribute::kName);
                Key key{scope, is_type(entry.tag()), name.number, name.text};
                Index first = first_with.try_emplace(key, row).first->second;
                std::swap(rows_[first].next_namesake, rows_[row].next_namesake);
            }
            scope = row;
        }
        if (entry.has_children()) open.push_back(scope);
    }
}

Index Scopes::row_of(const Entry& entry) const {
    auto found = std::ranges::lower_bound(rows_, entry.offset, {}, &Row::offset);
    if (found == rows_.end() || found->offset != entry.offset) return kNone;
    return static_cast<Index>(found - rows_.begin());
}

Entry Scopes::parent_of(const Entry& entry) const {
    Index row = row_of(entry);
    if (row == kNone || rows_[row].parent == kNone) return {};
    return unit_.entry_at(rows_[rows_[row].parent].offset);
}

std::vector<Entry> Scopes::namesakes_of(const Entry& entry) const {
    std::vector<Entry> namesakes{entry};
    Index own = row_of(entry);
    if (own == kNone) return namesakes;
    for (Index row = rows_[own].next_namesake; row != own; row = rows_[row].next_namesake) {
        if (Entry other = unit_.entry_at(rows_[row].offset)) namesakes.push_back(other);
    }
    std::ranges::sort(namesakes, {}, [](const Entry& one) {
        return std::tuple(one.find(Attribute::kDeclarationLine).number,
                          one.find(Attribute::kDeclarationColumn).number, one.offset);
    });
    return namesakes;
}

}  // namespace sonde::debuginfo::dwarf
