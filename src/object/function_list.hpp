#pragma once

#include <map>

#include "object/object_file.hpp"
#include "object/symbol_table.hpp"

namespace sonde::object {

/// PE and Mach-O files keep the names of functions apart from their bounds, and their symbols have
/// no sizes. Their parsers join both in a FunctionList.
struct ListedFunction {
    /// 0 if unknown.
    uint64_t size = 0;
    std::string name;
    /// As in Symbol.
    ImageAddress parent{};
};
using FunctionList = std::map<ImageAddress, ListedFunction>;

/// Adds the functions that start in the code of `file`. A function without a size reaches to the
/// next function, or to the end of its section.
void add_listed_functions(const FunctionList& functions, const ObjectFile& file,
                          SymbolTable& table);

}  // namespace sonde::object
