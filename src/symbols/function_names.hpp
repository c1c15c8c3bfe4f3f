#pragma once

#include "object/symbol_table.hpp"
#include "profile/symbol_set.hpp"
#include "unwind/table.hpp"

namespace sonde::symbols {

/// The names and bounds of one binary's functions, without debug info. It holds them in memory, and
/// never reads a file again.
class FunctionNames {
public:
    using Demangler = std::string (*)(std::string_view);

    /// Adds the tables of the binary, or of one of its debug files.
    void add(const object::ObjectFile& file);

    /// Gives each address its function's bounds, and its name if a symbol covers it. Lines and
    /// inlined frames that `set` has already are kept, and so are whole entries that have bounds.
    /// Code that several functions share loses those, since they may be another function's.
    void look_up(std::span<const uint64_t> addresses, Demangler demangler, profile::SymbolSet& set);

    const object::SymbolTable& symbols() const { return symbols_; }
    /// The name of code that other functions share with `symbol`. Empty if none does.
    std::string shared_name(const object::Symbol& symbol, Demangler demangler) const;
    /// An estimate.
    uint64_t memory_size() const { return symbols_.memory_size() + unwind_tables_size_; }

private:
    bool reaches(const object::Symbol& symbol, ImageAddress address);

    object::SymbolTable symbols_;
    /// In ELF, only the unwind tables bound a function that has no symbol.
    unwind::Table unwind_tables_;
    uint64_t unwind_tables_size_ = 0;
    bool linker_folds_ = false;
};

}  // namespace sonde::symbols
