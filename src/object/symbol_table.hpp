#pragma once

#include <deque>
#include <optional>

#include "object/elf.hpp"

namespace sonde::object {

struct Symbol {
    /// As in the file, without a version such as "@@GLIBC_2.34".
    std::string_view name;
    ImageRange range;
    /// False where the file gives no size, as for hand-written code. `range` then runs to the next
    /// symbol, which is only an upper bound.
    bool sized = true;
};

/// Where the binary defines each of `names` among its dynamic symbols, code or data. It is quick if
/// it lacks the first.
std::vector<std::optional<ImageRange>> find_exported(const Elf& elf,
                                                     std::span<const std::string_view> names);

/// The functions that a binary's symbol tables name.
class SymbolTable {
public:
    /// Adds .symtab and .dynsym of `elf`, which may be the binary or its debug file.
    /// Without the first, it adds the functions that Go lists. A damaged table adds nothing.
    void add(const Elf& elf);
    /// The same in isolation (see isolated.hpp), as far as `allowance` has room.
    void add_isolated(const Elf& elf, Allowance& allowance);
    /// Adds "NAME@plt" for the stubs through which the binary calls other libraries.
    void add_stubs(const Elf& elf);

    /// The symbol that covers `address`. Of several at one place: the public, plainest name.
    std::optional<Symbol> find(ImageAddress address) const;

private:
    struct Entry {
        Symbol symbol;
        bool local = false;
    };
    void sort();

    std::deque<Buffer> text_;
    std::vector<Entry> entries_;
};

}  // namespace sonde::object
