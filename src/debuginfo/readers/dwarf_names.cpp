#include "debuginfo/readers/dwarf_names.hpp"

#include <dwarf.h>

#include <filesystem>

#include "base/text.hpp"
#include "debuginfo/demangle.hpp"
#include "symbols/demangle.hpp"

namespace sonde::debuginfo {
namespace {

using symbols::is_mangled;

constexpr int kMaxHops = 64;

/// The entry that stands inside the function's namespace or class.
Dwarf_Die declaration_of(Dwarf_Die die) {
    Dwarf_Attribute link;
    for (int i = 0; i < kMaxHops; i++) {
        Dwarf_Die next;
        bool linked = dwarf_attr(&die, DW_AT_abstract_origin, &link) != nullptr ||
                      dwarf_attr(&die, DW_AT_specification, &link) != nullptr;
        if (!linked || dwarf_formref_die(&link, &next) == nullptr) break;
        die = next;
    }
    return die;
}

/// `number` counts the scope among its unnamed siblings, which is all that tells lambdas apart.
std::string scope_name(Dwarf_Die& scope, int number) {
    std::string_view name = text_attribute(scope, DW_AT_name);
    switch (dwarf_tag(&scope)) {
        case DW_TAG_namespace: return format("{}::", name.empty() ? "(anonymous namespace)" : name);
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
        case DW_TAG_subprogram:
            return name.empty() ? format("{{unnamed#{}}}::", number) : format("{}::", name);
        default: return {};
    }
}

/// Entries have no link to their parent, but children lie between their parent and its next
/// sibling, so the way down from the unit can be found by offsets.
std::string scopes_of(Dwarf_Die& target) {
    std::string scopes;
    Dwarf_Die scope;
    if (dwarf_diecu(&target, &scope, nullptr, nullptr) == nullptr) return scopes;
    Dwarf_Off offset = dwarf_dieoffset(&target);
    for (int i = 0; i < kMaxHops && dwarf_child(&scope, &scope) == 0; i++) {
        int number = 1;
        for (Dwarf_Die next;
             dwarf_siblingof(&scope, &next) == 0 && dwarf_dieoffset(&next) <= offset;
             scope = next) {
            if (dwarf_tag(&scope) == DW_TAG_structure_type &&
                dwarf_hasattr(&scope, DW_AT_name) == 0)
                number++;
        }
        if (dwarf_dieoffset(&scope) >= offset) break;
        scopes += scope_name(scope, number);
    }
    return scopes;
}

}  // namespace

std::string_view text_attribute(Dwarf_Die& die, unsigned attribute) {
    Dwarf_Attribute found;
    const char* text = dwarf_formstring(dwarf_attr_integrate(&die, attribute, &found));
    return text != nullptr ? text : "";
}

Index DwarfNames::function(Dwarf_Die& die) {
    std::string_view linkage = text_attribute(die, DW_AT_linkage_name);
    if (linkage.empty()) linkage = text_attribute(die, DW_AT_MIPS_linkage_name);
    Dwarf_Die declaration = declaration_of(die);
    auto [entry, added] =
        functions_.try_emplace(is_mangled(linkage) ? linkage.data() : declaration.addr);
    if (!added) return entry->second;
    if (is_mangled(linkage)) return entry->second = strings_.intern(demangle(linkage));
    // GCC gives no linkage name to a function that only its own file can call.
    std::string_view name = text_attribute(die, DW_AT_name);
    return entry->second =
               name.empty()
                   ? 0
                   : strings_.intern(symbols::shortened(scopes_of(declaration).append(name)));
}

Index DwarfNames::file(Dwarf_Die& die, unsigned attribute) {
    Dwarf_Attribute found;
    Dwarf_Word number = 0;
    if (dwarf_formudata(dwarf_attr_integrate(&die, attribute, &found), &number) != 0) return 0;
    // The number counts in the unit that holds the attribute, which dwz and LTO make another one.
    return numbered_file(found.cu, number);
}

Index DwarfNames::numbered_file(Dwarf_CU* cu, uint64_t number) {
    Dwarf_Die unit;
    Dwarf_Half version = 0;
    Dwarf_Files* files = nullptr;
    size_t count = 0;
    if (dwarf_cu_die(cu, &unit, &version, nullptr, nullptr, nullptr, nullptr, nullptr) == nullptr ||
        dwarf_getsrcfiles(&unit, &files, &count) != 0 || number >= count ||
        (number == 0 && version < 5)) {
        return 0;
    }
    return path(dwarf_filesrc(files, number, nullptr, nullptr), unit);
}

Index DwarfNames::path(const char* name, Dwarf_Die& unit) {
    if (name == nullptr) return 0;
    auto [entry, added] = paths_.try_emplace(name);
    if (added) {
        // A reproducible build's folder is relative, and libdw has then put it in front already.
        std::string_view folder = text_attribute(unit, DW_AT_comp_dir);
        std::filesystem::path start = folder.starts_with('/') ? folder : "";
        entry->second = strings_.intern((start / name).lexically_normal().string());
    }
    return entry->second;
}

}  // namespace sonde::debuginfo
