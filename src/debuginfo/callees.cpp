#include "debuginfo/callees.hpp"

#include "debuginfo/demangle.hpp"

namespace sonde::debuginfo {

void keep_callees_in_shared_code(const symbols::FunctionNames& names, profile::SymbolSet& set) {
    // By a callee's name, the symbol of its code. Null if static functions make that ambiguous.
    HashMap<Index, const object::Symbol*> code_of;
    auto note = [&](std::string_view name, const object::Symbol& code) {
        Index text = set.strings.find(name);
        if (text == kNone) return;
        auto [known, added] = code_of.try_emplace(text, &code);
        if (known->second != &code) known->second = nullptr;
    };
    auto note_names = [&](const object::Symbol& one, const object::Symbol& code) {
        note(one.name, code);
        // GCC gives a static function no linkage name.
        if (one.name.starts_with("_ZL")) note(demangle(one.name), code);
    };
    for (const object::Symbol& code : names.symbols().symbols()) {
        std::span<const object::Symbol> aliases = names.symbols().aliases_of(code);
        if (!aliases.empty()) note_names(code, code);
        for (const object::Symbol& alias : aliases) note_names(alias, code);
    }

    HashMap<const object::Symbol*, bool> is_shared;
    for (auto& [address, entry] : set.entries) {
        Index callee = std::exchange(entry.callee, 0);
        auto found = code_of.find(callee);
        if (callee == 0 || found == code_of.end() || found->second == nullptr) continue;
        auto [shared, added] = is_shared.try_emplace(found->second);
        if (added) shared->second = !names.shared_name(*found->second, demangle).empty();
        if (!shared->second) continue;
        entry.callee = set.strings.intern(demangle(set.strings[callee]));
        entry.callee_start = found->second->range.start;
    }
}

}  // namespace sonde::debuginfo
