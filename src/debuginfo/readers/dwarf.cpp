#include "debuginfo/readers/dwarf.hpp"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>

#include "debuginfo/isolation/dwo_requests.hpp"
#include "debuginfo/isolation/sandbox.hpp"
#include "debuginfo/readers/dwarf_names.hpp"
#include "debuginfo/readers/line_table.hpp"

namespace sonde::debuginfo {
namespace {

using profile::SymbolSet;
using DwarfHandle = std::unique_ptr<Dwarf, decltype(&dwarf_end)>;

constexpr int kMaxNesting = 512;

DwarfHandle open_dwarf(const object::Elf* elf) {
    const File* file = elf != nullptr ? elf->source().file() : nullptr;
    return {file != nullptr ? dwarf_begin(file->descriptor(), DWARF_C_READ) : nullptr, dwarf_end};
}

/// libdw's own copy, which it has decompressed already.
Bytes line_section(const object::Elf& debug, Dwarf* dwarf) {
    const object::Section* section = debug.section(".debug_line");
    if (section == nullptr) return {};
    Elf_Data* data = elf_getdata(
        elf_getscn(dwarf_getelf(dwarf), static_cast<size_t>(section - debug.sections().data())),
        nullptr);
    return data != nullptr ? Bytes(static_cast<const uint8_t*>(data->d_buf), data->d_size)
                           : Bytes{};
}

std::string_view split_file_name(Dwarf_Die& unit) {
    std::string_view name = text_attribute(unit, DW_AT_dwo_name);
    return name.empty() ? text_attribute(unit, DW_AT_GNU_dwo_name) : name;
}

/// The id that a skeleton unit shares with its split unit.
uint64_t split_id_of(Dwarf_CU* unit) {
    uint64_t id = 0;
    dwarf_cu_info(unit, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
    return id;
}

bool has_split_unit(const File& file, uint64_t id) {
    DwarfHandle dwarf(dwarf_begin(file.descriptor(), DWARF_C_READ), dwarf_end);
    for (Dwarf_CU* unit = nullptr;
         dwarf_get_units(dwarf.get(), unit, &unit, nullptr, nullptr, nullptr, nullptr) == 0;) {
        if (split_id_of(unit) == id) return true;
    }
    return false;
}

class Resolver {
public:
    Resolver(const object::Elf& debug, Bytes debug_line, const std::string& folder,
             std::span<const uint64_t> addresses, SymbolSet& set)
        : image_base_(debug.image_base()),
          debug_line_(debug_line),
          addresses_(addresses),
          set_(set),
          names_(set.strings),
          chains_(addresses.size()),
          folder_(folder) {}

    void resolve_unit(Dwarf_Die& unit) {
        std::vector<size_t> members;
        for_addresses_in(unit, [&](size_t i) {
            if (!set_.entries.contains(addresses_[i])) members.push_back(i);
        });
        if (members.empty()) return;
        std::optional<Dwarf_Die> tree = tree_of(unit);
        auto unplaced = [&](size_t i) { return chains_[i].empty(); };
        if (tree) search(*tree, false, 0);
        // Few functions are defined inside other functions or types, and looking there is slow.
        if (tree && std::ranges::any_of(members, unplaced)) search(*tree, true, 0);
        Dwarf_Attribute attribute;
        Dwarf_Word offset = UINT64_MAX;
        dwarf_formudata(dwarf_attr(&unit, DW_AT_stmt_list, &attribute), &offset);
        LineTable lines(debug_line_, offset, dropped_up_to());
        for (size_t i : members)
            set_.entries[addresses_[i]] = {.levels = levels_at(unit, lines, i)};
    }

private:
    /// Code that the linker dropped is left at 0 or 1, where it would cover live code.
    uint64_t dropped_up_to() const { return std::max<uint64_t>(image_base_, 1); }

    template <class Visit>
    void for_addresses_in(Dwarf_Die& die, Visit visit) {
        Dwarf_Addr base = 0;
        Dwarf_Addr low = 0;
        Dwarf_Addr high = 0;
        for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &low, &high)) > 0;) {
            if (low <= dropped_up_to() || high <= low) continue;
            auto at = std::ranges::lower_bound(addresses_, low - image_base_);
            for (; at != addresses_.end() && *at < high - image_base_; ++at)
                visit(static_cast<size_t>(at - addresses_.begin()));
        }
    }

    /// The unit itself, or the one in its .dwo file.
    std::optional<Dwarf_Die> tree_of(Dwarf_Die& unit) {
        std::string_view name = split_file_name(unit);
        if (name.empty()) return unit;
        for (const auto& path :
             {folder_ / name, folder_ / text_attribute(unit, DW_AT_comp_dir) / name}) {
            // libdw gives a unit only one try, so the file is checked first.
            std::optional<File> file = request_dwo_file(path);
            if (!file || !has_split_unit(*file, split_id_of(unit.cu))) continue;
            Dwarf_Die split{};
            open_as_next_file(*file, [&] {
                dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr,
                              nullptr);
            });
            if (split.addr != nullptr) return split;
        }
        if (!std::exchange(warned_, true)) {
            set_.warnings.push_back(format(
                "no inlined frames where a .dwo file such as {} is missing or does not match",
                name));
        }
        return std::nullopt;
    }

    /// Extends the chain of each address by the functions under `parent` that cover it.
    /// `enclosing` is the function or inlined call that `parent` belongs to.
    void search(Dwarf_Die& parent, bool thorough, int depth, const void* enclosing = nullptr) {
        Dwarf_Die die;
        if (depth == kMaxNesting || dwarf_child(&parent, &die) != 0) return;
        do {
            int tag = dwarf_tag(&die);
            if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
                bool covers = claim(die, tag == DW_TAG_subprogram ? nullptr : enclosing);
                if (covers || (thorough && tag == DW_TAG_subprogram))
                    search(die, thorough, depth + 1, die.addr);
            } else if (tag == DW_TAG_namespace || tag == DW_TAG_module ||
                       tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                       tag == DW_TAG_catch_block || thorough) {
                search(die, thorough, depth + 1, enclosing);
            }
        } while (dwarf_siblingof(&die, &die) == 0);
    }

    /// Adds `function` to the chains that it covers and that end in `caller`.
    bool claim(Dwarf_Die& function, const void* caller) {
        bool claimed = false;
        for_addresses_in(function, [&](size_t i) {
            std::vector<Dwarf_Die>& chain = chains_[i];
            if ((chain.empty() ? nullptr : chain.back().addr) != caller) return;
            chain.push_back(function);
            claimed = true;
        });
        return claimed;
    }

    std::vector<SymbolSet::Level> levels_at(Dwarf_Die& unit, const LineTable& lines, size_t index) {
        std::vector<SymbolSet::Level> levels;
        for (Dwarf_Die& die : chains_[index]) {
            if (!levels.empty()) {
                // A caller's line is where it calls the function inlined into it.
                Dwarf_Attribute attribute;
                Dwarf_Word line = 0;
                dwarf_formudata(dwarf_attr(&die, DW_AT_call_line, &attribute), &line);
                levels.back().file = names_.file(die, DW_AT_call_file);
                levels.back().line = static_cast<uint32_t>(line);
            }
            levels.push_back({names_.function(die), names_.file(die, DW_AT_decl_file)});
        }
        if (levels.empty()) levels.emplace_back();
        if (const LineTable::Row* row = lines.find(addresses_[index] + image_base_)) {
            levels.back().file = names_.numbered_file(unit.cu, row->file);
            levels.back().line = row->line;
        }
        for (SymbolSet::Level& level : levels) {
            // GCC does not say where a lambda is declared.
            if (level.function_file == 0) level.function_file = level.file;
        }
        return levels;
    }

    uint64_t image_base_;
    Bytes debug_line_;
    std::span<const uint64_t> addresses_;
    SymbolSet& set_;
    DwarfNames names_;
    /// For each address, the function that covers it and then the calls inlined there.
    std::vector<std::vector<Dwarf_Die>> chains_;
    std::filesystem::path folder_;
    bool warned_ = false;
};

}  // namespace

void add_dwarf(const object::Elf& debug, const object::Elf* supplement, const std::string& folder,
               std::span<const uint64_t> addresses, SymbolSet& set) {
    DwarfHandle shared = open_dwarf(supplement);
    DwarfHandle dwarf = open_dwarf(&debug);
    if (!dwarf || (supplement != nullptr && !shared)) {
        set.warnings.push_back(
            format("no lines, because libdw cannot read its debug info ({})", dwarf_errmsg(-1)));
        return;
    }
    if (shared) dwarf_setalt(dwarf.get(), shared.get());
    // Not .debug_aranges, which Clang leaves out: a mixed binary would have half a table.
    Resolver resolver(debug, line_section(debug, dwarf.get()), folder, addresses, set);
    Dwarf_Die unit;
    for (Dwarf_CU* cu = nullptr;
         dwarf_get_units(dwarf.get(), cu, &cu, nullptr, nullptr, &unit, nullptr) == 0;) {
        if (unit.addr != nullptr) resolver.resolve_unit(unit);
    }
}

}  // namespace sonde::debuginfo
