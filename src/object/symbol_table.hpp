#pragma once

#include <deque>
#include <optional>

#include "base/units.hpp"

namespace sonde::object {

/// A function, or a part of one.
struct Symbol {
    /// As a C compiler would spell it, without a version such as "@@GLIBC_2.34". Empty if only the
    /// bounds are known.
    std::string_view name;
    ImageRange range;
    /// False where an ELF file gives no size, as for hand-written code. `range` then runs to the
    /// next symbol, which is only an upper bound.
    bool sized = true;
    bool local = false;
    bool weak = false;
    /// For a local symbol, which of the table's `sources` it was compiled from; 0 if unknown.
    uint32_t source = 0;
    /// Where the function starts, if a PE file marks this as a separate part of it; otherwise 0.
    ImageAddress parent{};

    ImageAddress function_start() const { return parent != ImageAddress{} ? parent : range.start; }
};

/// The functions of one binary, from any number of files of any kind.
class SymbolTable {
public:
    /// Stores text for as long as the table lives, so that names can point into it.
    Bytes keep(Buffer text) { return text_.emplace_back(std::move(text)); }
    /// Of several symbols at one address, the table keeps the public, plainest name.
    void add(std::vector<Symbol> symbols);

    /// The symbol that covers `address`. Signal-safe.
    std::optional<Symbol> find(ImageAddress address) const;
    /// Sorted by address.
    std::span<const Symbol> symbols() const { return symbols_; }
    /// The other names of the code that `symbol` names. Some may occur twice.
    std::span<const Symbol> aliases_of(const Symbol& symbol) const;
    uint64_t memory_size() const;

    /// The names of the compiled files, which may repeat.
    std::vector<std::string_view> sources{""};

private:
    std::deque<Buffer> text_;
    std::vector<Symbol> symbols_;
    std::vector<Symbol> aliases_;
};

}  // namespace sonde::object
