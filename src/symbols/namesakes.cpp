#include "symbols/namesakes.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "object/identity.hpp"
#include "symbols/demangle.hpp"
#include "symbols/languages.hpp"

namespace sonde::symbols {
namespace {

/// What namesakes have in common.
std::string_view stem_of(std::string_view name) {
    std::string_view hash = rust_hash(name);
    if (hash.empty()) return without_clone_suffix(name);
    return name.substr(0, static_cast<size_t>(hash.data() - name.data()));
}

/// A C++ function that all files can call is the same in each of them.
bool can_be_static(std::string_view name) {
    return !is_mangled(name) || name.starts_with("_ZL") ||
           name.find("_GLOBAL__N") != std::string_view::npos;
}

}  // namespace

Namesakes::Namesakes(const object::SymbolTable& table, std::span<const object::Symbol> wanted)
    : table_(table) {
    for (const object::Symbol& symbol : wanted) {
        if (symbol.local || !rust_hash(symbol.name).empty()) groups_[stem_of(symbol.name)];
    }
    if (groups_.empty()) return;
    for (const object::Symbol& symbol : table.symbols()) {
        auto found = groups_.find(stem_of(symbol.name));
        if (found == groups_.end()) continue;
        Group& group = found->second;
        if (symbol.local && symbol.source == 0) group.sourceless.push_back(&symbol);
        if (std::string_view hash = rust_hash(symbol.name); !hash.empty()) {
            if (group.hash.empty()) group.hash = hash;
            group.has_other_hash = group.has_other_hash || hash != group.hash;
        } else if (symbol.name != found->first) {
            if (symbol.source != 0) group.copying_sources.insert(symbol.source);
        } else if (symbol.source != 0) {
            group.sources.insert(symbol.source);
        } else {
            group.has_global = true;
        }
    }
    for (auto& [stem, group] : groups_) {
        // Parts such as f.cold are local even if f is not. But f may be left only as f.isra.0.
        if (!group.has_global && can_be_static(stem)) group.sources.merge(group.copying_sources);
    }
}

std::string Namesakes::qualifier(const object::Symbol& symbol) const {
    constexpr size_t kDigitsShown = 8;
    auto found = groups_.find(stem_of(symbol.name));
    if (found == groups_.end()) return {};
    const Group& group = found->second;
    if (group.has_other_hash) return std::string(rust_hash(symbol.name).substr(0, kDigitsShown));
    // Stripping debug info takes the names of the files too, and leaves only their order.
    if (symbol.local && symbol.source == 0 &&
        (symbol.name == found->first || can_be_static(symbol.name))) {
        size_t number = 0;
        size_t count = 0;
        for (const object::Symbol* other : group.sourceless) {
            count += other->name == symbol.name ? 1 : 0;
            if (other->range.start == symbol.range.start) number = count;
        }
        return count > 1 ? format("#{}", number) : "";
    }
    if (!group.sources.contains(symbol.source) || (group.sources.size() == 1 && !group.has_global))
        return {};
    // The table has only the last part of a file's path.
    std::string_view file = object::file_name(table_.sources[symbol.source]);
    auto earlier = std::count_if(
        group.sources.begin(), group.sources.find(symbol.source),
        [&](uint32_t source) { return object::file_name(table_.sources[source]) == file; });
    return earlier == 0 ? std::string(file) : format("{} #{}", file, earlier + 1);
}

}  // namespace sonde::symbols
