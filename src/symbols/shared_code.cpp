#include "symbols/shared_code.hpp"

#include <algorithm>
#include <set>

#include "symbols/demangle.hpp"

namespace sonde::symbols {

bool is_from_folding_linker(const object::ObjectFile& file) {
    if (file.section(".note.gnu.gold-version") != nullptr) return true;
    const object::Section* section = file.section(".comment");
    auto comment = section != nullptr && section->range.size < kMiB ? file.read(*section) : Error{};
    return comment && (as_text(*comment).find("LLD ") != std::string_view::npos ||
                       as_text(*comment).find("mold ") != std::string_view::npos);
}

std::vector<std::string_view> functions_folded_into(const object::Symbol& symbol,
                                                    const object::SymbolTable& table,
                                                    bool linker_folds) {
    // A table does not say which names are aliases. In C those are weak or begin with an
    // underscore, as a rule. Without the linker's help, only static functions are folded.
    auto is_own_function = [&](const object::Symbol& one) {
        if (is_mangled(one.name)) return true;
        // GNU ld makes hidden functions local too, but lists them under no file.
        bool is_static = one.source != 0 || (one.local && table.sources.size() == 1);
        return !one.weak && !one.name.starts_with('_') && (linker_folds || is_static);
    };
    std::set<std::string_view> others;
    for (const object::Symbol& alias : table.aliases_of(symbol)) {
        if (alias.range.size == symbol.range.size && is_own_function(alias))
            others.insert(without_clone_suffix(alias.name));
    }
    others.erase(without_clone_suffix(symbol.name));
    if (!is_own_function(symbol)) return {};
    return {others.begin(), others.end()};
}

}  // namespace sonde::symbols
