#include "object/function_list.hpp"

#include <algorithm>

namespace sonde::object {

void add_listed_functions(const FunctionList& functions, const ObjectFile& file,
                          SymbolTable& table) {
    std::vector<Symbol> symbols;
    for (auto next = functions.begin(); next != functions.end();) {
        const auto& [start, function] = *next++;
        const Section* section = file.code_section_at(start);
        if (section == nullptr) continue;
        uint64_t gap = section->range.size - (raw(start) - raw(section->range.start));
        if (next != functions.end()) gap = std::min(gap, raw(next->first) - raw(start));
        Symbol& symbol = symbols.emplace_back(Symbol{
            .range = {start, function.size != 0 ? function.size : gap}, .parent = function.parent});
        if (!function.name.empty())
            symbol.name = as_text(table.keep({function.name.begin(), function.name.end()}));
    }
    table.add(std::move(symbols));
}

}  // namespace sonde::object
