#include "debuginfo/readers/go_lines.hpp"

#include "object/elf/go_table.hpp"

namespace sonde::debuginfo {

void add_go_lines(const object::Elf& elf, std::span<const uint64_t> addresses,
                  profile::SymbolSet& set) {
    auto table = object::GoTable::read(elf);
    if (!table) return;
    for (uint64_t address : addresses) {
        auto& levels = set.entries[address].levels;
        if (!levels.empty()) continue;
        for (const auto& position : table->positions_at(ImageAddress{address}, elf)) {
            Index file = set.strings.intern(position.file);
            levels.push_back({set.strings.intern(position.function), file, file, position.line});
        }
    }
}

}  // namespace sonde::debuginfo
