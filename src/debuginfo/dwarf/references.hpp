#pragma once

#include "debuginfo/dwarf/unit.hpp"

/// An entry often says little, and refers to another for the rest: an inlined call to its function,
/// a definition to its declaration, and the stub of a type to its type unit.
namespace sonde::debuginfo::dwarf {

/// The most references or scopes that are followed from one entry. Hostile ones can loop.
constexpr int kMaxHops = 64;

inline Entry next_toward_declaration(const Entry& entry) {
    Value origin = entry.find(Attribute::kAbstractOrigin);
    if (!origin) origin = entry.find(Attribute::kSpecification);
    if (!origin && !entry.find(Attribute::kName)) origin = entry.find(Attribute::kSignature);
    return entry.unit->follow(origin);
}

/// The first value of the attribute on the way from `entry` to its declaration, with its unit.
inline std::pair<Unit*, Value> inherited(Entry entry, Attribute attribute) {
    Unit* unit = entry.unit;
    for (int i = 0; i < kMaxHops && entry; i++, entry = next_toward_declaration(entry)) {
        if (Value value = entry.find(attribute)) return {entry.unit, value};
    }
    return {unit, {}};
}

inline std::string inherited_text(const Entry& entry, Attribute attribute) {
    auto [unit, value] = inherited(entry, attribute);
    return unit->text(value);
}

/// The entry that stands inside the function's or type's own scope.
inline Entry declaration_of(Entry entry) {
    for (int i = 0; i < kMaxHops; i++) {
        Entry next = next_toward_declaration(entry);
        if (!next) break;
        entry = next;
    }
    return entry;
}

}  // namespace sonde::debuginfo::dwarf
