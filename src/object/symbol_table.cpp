#include "object/symbol_table.hpp"

#include <algorithm>
#include <tuple>

namespace sonde::object {
namespace {

constexpr auto kSymbolStart = [](const Symbol& symbol) { return symbol.range.start; };

}  // namespace

void SymbolTable::add(std::vector<Symbol> symbols) {
    if (symbols_.size() < symbols.size()) symbols_.swap(symbols);
    symbols_.insert(symbols_.end(), symbols.begin(), symbols.end());
    auto rank = [](const Symbol& symbol) {
        return std::tuple(!symbol.sized, symbol.local, symbol.name.find_first_not_of('_'),
                          symbol.name.size(), symbol.name, symbol.source);
    };
    // The recorder waits for this, so names are compared only once for each alias.
    std::ranges::sort(symbols_, {}, kSymbolStart);
    auto kept = symbols_.begin();
    for (auto first = symbols_.begin(), end = first; first != symbols_.end(); first = end) {
        end = std::find_if(first, symbols_.end(), [&](const Symbol& symbol) {
            return symbol.range.start != first->range.start;
        });
        Symbol best = *std::ranges::min_element(first, end, {}, rank);
        std::copy_if(first, end, std::back_inserter(aliases_),
                     [&](const Symbol& other) { return other.sized && other.name != best.name; });
        *kept++ = best;
    }
    std::ranges::sort(aliases_, {}, kSymbolStart);
    symbols_.erase(kept, symbols_.end());
    for (size_t i = 0; i + 1 < symbols_.size(); i++) {
        Symbol& symbol = symbols_[i];
        uint64_t gap = raw(symbols_[i + 1].range.start) - raw(symbol.range.start);
        if (!symbol.sized) symbol.range.size = std::min(symbol.range.size, gap);
    }
}

std::optional<Symbol> SymbolTable::find(ImageAddress address) const {
    // Labels and small symbols can lie inside a function, so the search goes back past a few.
    constexpr int kMaxNested = 32;
    auto after = std::ranges::upper_bound(symbols_, address, {}, kSymbolStart);
    std::optional<Symbol> unsized;
    for (int i = 0; i < kMaxNested && after != symbols_.begin(); i++) {
        const Symbol& symbol = *--after;
        if (!symbol.range.contains(address)) continue;
        if (symbol.sized) return symbol;
        unsized = symbol;
    }
    return unsized;
}

std::span<const Symbol> SymbolTable::aliases_of(const Symbol& symbol) const {
    return std::ranges::equal_range(aliases_, symbol.range.start, {}, kSymbolStart);
}

uint64_t SymbolTable::memory_size() const {
    uint64_t size = (symbols_.size() + aliases_.size()) * sizeof(Symbol);
    for (const Buffer& text : text_) size += text.size();
    return size;
}

}  // namespace sonde::object
