#include "debuginfo/dwarf/names.hpp"

#include "base/text.hpp"
#include "debuginfo/demangle.hpp"
#include "symbols/demangle.hpp"

namespace sonde::debuginfo::dwarf {
namespace {

/// Of references that lead to a declaration, and of scopes around it. Hostile ones can loop.
constexpr int kMaxHops = 64;

bool is_scope(Tag tag) {
    return tag == Tag::kNamespace || tag == Tag::kClass || tag == Tag::kStructure ||
           tag == Tag::kUnion || tag == Tag::kFunction;
}

/// An inlined call refers to its function, and a definition to its declaration.
Entry next_toward_declaration(const Entry& entry) {
    Value origin = entry.find(Attribute::kAbstractOrigin);
    return entry.unit->follow(origin ? origin : entry.find(Attribute::kSpecification));
}

/// The first value of the attribute on the way from `entry` to its declaration, with its unit.
std::pair<Unit*, Value> inherited(Entry entry, Attribute attribute) {
    Unit* unit = entry.unit;
    for (int i = 0; i < kMaxHops && entry; i++, entry = next_toward_declaration(entry)) {
        if (Value value = entry.find(attribute)) return {entry.unit, value};
    }
    return {unit, {}};
}

std::string inherited_text(const Entry& entry, Attribute attribute) {
    auto [unit, value] = inherited(entry, attribute);
    return unit->text(value);
}

/// The entry that stands inside the function's namespace or class.
Entry declaration_of(Entry entry) {
    for (int i = 0; i < kMaxHops; i++) {
        Entry next = next_toward_declaration(entry);
        if (!next) break;
        entry = next;
    }
    return entry;
}

}  // namespace

Names::Function Names::function(const Entry& entry) {
    // The number counts in the unit that holds the attribute, which dwz and LTO make another one.
    auto [unit, declared_in] = inherited(entry, Attribute::kDeclarationFile);
    Index home = declared_in ? file(*unit, declared_in.number) : 0;
    std::string linkage = inherited_text(entry, Attribute::kLinkageName);
    if (linkage.empty()) linkage = inherited_text(entry, Attribute::kMipsLinkageName);
    if (symbols::is_mangled(linkage)) {
        auto [known, added] = demangled_.try_emplace(linkage);
        if (added) known->second = strings_.intern(demangle(linkage));
        return {known->second, home};
    }
    // GCC gives no linkage name to a function that only its own file can call.
    std::string name = inherited_text(entry, Attribute::kName);
    return {name.empty() ? 0 : qualified_name(declaration_of(entry), name), home};
}

/// Entries have no link to their parent, so one pass over the unit notes what each scope covers.
std::vector<Names::Scope> Names::list_scopes(Unit& unit) {
    struct Open {
        /// The innermost scope at this depth, and whether it began here.
        Index scope = kNone;
        bool is_own = false;
        uint32_t unnamed_children = 0;
    };
    std::vector<Scope> scopes;
    std::vector<Open> open(1);
    for (uint64_t offset = unit.root().end; !open.empty();) {
        Entry entry = unit.entry_at(offset);
        offset = entry.end;
        Open& parent = open.back();
        if (!entry) {
            if (parent.is_own) scopes[parent.scope].end = offset;
            open.pop_back();
            continue;
        }
        uint32_t number = parent.unnamed_children + 1;
        if (entry.tag() == Tag::kStructure && !entry.find(Attribute::kName))
            parent.unnamed_children++;
        if (!entry.has_children()) continue;
        Open inside{parent.scope};
        if (is_scope(entry.tag())) {
            inside = {static_cast<Index>(scopes.size()), true};
            scopes.push_back({entry.offset, 0, parent.scope, number});
        }
        open.push_back(inside);
    }
    return scopes;
}

Index Names::qualified_name(const Entry& declaration, const std::string& name) {
    Unit& unit = *declaration.unit;
    UnitNames& known = units_[&unit];
    auto [found, added] = known.qualified.try_emplace(declaration.offset);
    if (!added) return found->second;
    if (!known.scopes) known.scopes = list_scopes(unit);
    const std::vector<Scope>& scopes = *known.scopes;
    auto after = std::ranges::lower_bound(scopes, declaration.offset, {}, &Scope::offset);
    Index index = after != scopes.begin() ? static_cast<Index>(after - scopes.begin() - 1) : kNone;
    std::string whole = name;
    for (int i = 0; i < kMaxHops && index != kNone; i++, index = scopes[index].parent) {
        if (scopes[index].end <= declaration.offset) continue;
        Entry scope = unit.entry_at(scopes[index].offset);
        std::string part = inherited_text(scope, Attribute::kName);
        if (part.empty()) {
            part = scope.tag() == Tag::kNamespace ? "(anonymous namespace)"
                                                  : format("{{unnamed#{}}}", scopes[index].number);
        }
        whole.insert(0, part + "::");
    }
    return found->second = strings_.intern(symbols::shortened(whole));
}

const LineProgram& Names::line_program(Unit& unit) {
    std::optional<LineProgram>& lines = units_[&unit.skeleton()].lines;
    return lines ? *lines : lines.emplace(unit.skeleton());
}

Index Names::file(Unit& unit, uint64_t number) {
    auto [found, added] = units_[&unit.skeleton()].files.try_emplace(number);
    if (added) found->second = strings_.intern(line_program(unit).path(number));
    return found->second;
}

}  // namespace sonde::debuginfo::dwarf
