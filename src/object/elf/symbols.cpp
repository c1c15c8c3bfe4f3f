#include "object/elf/symbols.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"
#include "base/hash_map.hpp"
#include "object/elf/go_table.hpp"
#include "object/elf/name_reader.hpp"
#include "object/elf/stubs.hpp"
#include "object/isolated.hpp"

namespace sonde::object {
namespace {

struct RawSymbol {
    uint32_t name = 0;
    uint8_t info = 0;
    uint16_t section = 0;
    uint64_t value = 0;
    uint64_t size = 0;
};

RawSymbol parse_symbol(ByteReader& reader, bool is_64_bit) {
    RawSymbol symbol;
    symbol.name = reader.read<uint32_t>();
    if (!is_64_bit) {
        symbol.value = reader.read<uint32_t>();
        symbol.size = reader.read<uint32_t>();
    }
    symbol.info = reader.read<uint8_t>();
    reader.read<uint8_t>();  // Visibility.
    symbol.section = reader.read<uint16_t>();
    if (is_64_bit) {
        symbol.value = reader.read<uint64_t>();
        symbol.size = reader.read<uint64_t>();
    }
    return symbol;
}

std::string_view without_version(std::string_view name) { return name.substr(0, name.find('@')); }

struct RawTable {
    Buffer symbols;
    Buffer names;
};

Result<RawTable> read_table(const Elf& elf, const Section& section) {
    if (section.link >= elf.sections().size()) return fail("no string table");
    // A recorder's samples queue up while it sorts them. This is 1.4 million symbols.
    constexpr uint64_t kLargestForRecorder = 32 * kMiB;
    if (elf.is_charged() && (section.range.size > kLargestForRecorder || section.is_compressed()))
        return fail("too many symbols");
    RawTable table;
    SONDE_ASSIGN(table.symbols, elf.read(section));
    SONDE_ASSIGN(table.names, elf.read(elf.sections()[section.link]));
    return table;
}

/// The first section of each name is the only one that linkers make.
template <class Visit>
void for_sections(const Elf& elf, std::initializer_list<std::string_view> names, Visit visit) {
    for (std::string_view name : names) {
        if (const Section* section = elf.section(name)) visit(*section);
    }
}

/// Gives `visit` each symbol in code, and whether it is declared as a function. One without a size
/// reaches to the end of its section. `table` keeps the names.
template <class Visit>
void for_code_symbols(const Elf& elf, const Section& section, SymbolTable& table, Visit visit) {
    constexpr uint8_t kUntyped = 0;
    constexpr uint8_t kFunction = 2;
    constexpr uint8_t kFile = 4;
    constexpr uint8_t kIndirectFunction = 10;
    constexpr uint8_t kWeak = 2;
    auto stored = read_table(elf, section);
    if (!stored) return;
    NameReader names(table.keep(std::move(stored->names)));
    uint32_t source = 0;
    for (ByteReader reader(stored->symbols); !reader.done();) {
        RawSymbol symbol = parse_symbol(reader, elf.is_64_bit());
        uint8_t type = symbol.info & 0xf;
        if (type == kFile) {
            // A file's local symbols follow its name.
            table.sources.push_back(names.at(symbol.name));
            source =
                table.sources.back().empty() ? 0 : static_cast<uint32_t>(table.sources.size() - 1);
        }
        if (type != kUntyped && type != kFunction && type != kIndirectFunction) continue;
        if (!reader.ok() || symbol.section >= elf.sections().size()) continue;
        const Section& home = elf.sections()[symbol.section];
        ImageRange range{elf.from_link_address(symbol.value), symbol.size};
        std::string_view name = without_version(names.at(symbol.name));
        if (!home.executable || !home.range.contains(range.start)) continue;
        // Names that start with "$" mark code and data on Arm.
        if (name.empty() || name.starts_with('$')) continue;
        if (symbol.size == 0)
            range.size = raw(home.range.start) + home.range.size - raw(range.start);
        bool is_local = symbol.info >> 4 == 0;
        visit(Symbol{name, range, symbol.size != 0, is_local, symbol.info >> 4 == kWeak,
                     is_local ? source : 0},
              type != kUntyped);
    }
}

/// Gives `visit` each word that the loader sets to a symbol's address, or to one in the file.
template <class Visit>
void for_relocated_words(const Elf& elf, const RawTable& dynamic, Visit visit) {
    constexpr uint64_t kSymbolSize = 24;
    constexpr uint32_t kRelativeOnAmd64 = 8;
    constexpr uint32_t kRelativeOnArm64 = 1027;
    uint32_t relative = elf.cpu() == Cpu::kArm64 ? kRelativeOnArm64 : kRelativeOnAmd64;
    NameReader texts(dynamic.names);
    for_sections(elf, {".rela.plt", ".rela.dyn"}, [&](const Section& section) {
        auto relocations = elf.read(section);
        if (!relocations) return;
        for (ByteReader reader(*relocations); !reader.done();) {
            ImageAddress address = elf.from_link_address(reader.read<uint64_t>());
            auto type = reader.read<uint32_t>();
            uint64_t index = reader.read<uint32_t>();
            ImageAddress addend = elf.from_link_address(reader.read<uint64_t>());
            if (index == 0) {
                if (type == relative) visit(Slot{address, {}, addend});
                continue;
            }
            ByteReader symbol(dynamic.symbols);
            symbol.seek(index * kSymbolSize);
            std::string_view name = without_version(texts.at(symbol.read<uint32_t>()));
            if (!name.empty()) visit(Slot{address, name});
        }
    });
}

/// Fails for a CPU whose relocations and stubs are not known.
Result<RawTable> read_dynamic_table(const Elf& elf) {
    const Section* section = elf.section(".dynsym");
    bool is_known_cpu = elf.cpu() == Cpu::kAmd64 || elf.cpu() == Cpu::kArm64;
    if (!is_known_cpu || !elf.is_64_bit() || section == nullptr) return fail("no dynamic symbols");
    return read_table(elf, *section);
}

/// Adds "NAME@plt" for the stubs through which the binary calls other libraries.
void add_plt_stubs(const Elf& elf, SymbolTable& table) {
    auto dynamic = read_dynamic_table(elf);
    if (!dynamic) return;
    HashMap<uint64_t, std::string_view> names;
    for_relocated_words(elf, *dynamic, [&](const Slot& slot) {
        if (!slot.name.empty()) names[raw(slot.address)] = slot.name;
    });
    std::vector<Symbol> symbols;
    for_sections(elf, {".plt", ".plt.sec", ".plt.got"}, [&](const Section& section) {
        auto code = elf.read(section);
        if (!code) return;
        for (const Stub& stub : find_stubs(elf.cpu(), section, *code)) {
            auto name = names.find(stub.slot);
            if (name == names.end()) continue;
            std::string text = format("{}@plt", name->second);
            symbols.push_back({as_text(table.keep({text.begin(), text.end()})), stub.range});
        }
    });
    table.add(std::move(symbols));
}

}  // namespace

std::vector<std::optional<ImageRange>> find_exported(const Elf& elf,
                                                     std::span<const std::string_view> names) {
    std::vector<std::optional<ImageRange>> found(names.size());
    for_sections(elf, {".dynsym"}, [&](const Section& section) {
        Allowance allowance;
        auto table = read_table(elf.charged_to(allowance), section);
        if (!table || as_text(table->names).find(names[0]) == std::string_view::npos) return;
        NameReader texts(table->names);
        for (ByteReader reader(table->symbols); !reader.done();) {
            RawSymbol symbol = parse_symbol(reader, elf.is_64_bit());
            auto name = std::ranges::find(names, without_version(texts.at(symbol.name)));
            if (reader.ok() && symbol.section != 0 && name != names.end())
                found[name - names.begin()] = {elf.from_link_address(symbol.value), symbol.size};
        }
    });
    return found;
}

void for_each_slot(const Elf& elf, const std::function<void(const Slot&)>& visit) {
    auto dynamic = read_dynamic_table(elf);
    if (!dynamic) return;
    std::vector<ImageRange> tables;
    for_sections(elf, {".got", ".got.plt"},
                 [&](const Section& section) { tables.push_back(section.range); });
    for_relocated_words(elf, *dynamic, [&](const Slot& slot) {
        if (std::ranges::any_of(tables,
                                [&](ImageRange table) { return table.contains(slot.address); }))
            visit(slot);
    });
}

void add_symbol_tables(const Elf& elf, SymbolTable& table) {
    std::vector<Symbol> symbols;
    for_sections(elf, {".symtab", ".dynsym"}, [&](const Section& section) {
        // Among exported names alone, the next symbol may be many functions away.
        bool lists_all = section.type == Section::kSymbols;
        for_code_symbols(elf, section, table, [&](const Symbol& symbol, bool /*is_function*/) {
            if (symbol.sized || lists_all) symbols.push_back(symbol);
        });
    });
    table.add(std::move(symbols));
    if (elf.section(".symtab") == nullptr) GoTable::add_symbols(elf, table);
}

std::vector<Symbol> read_unsized_exports(const Elf& elf, SymbolTable& table) {
    std::vector<Symbol> symbols;
    SymbolTable all_names;
    for_sections(elf, {".dynsym"}, [&](const Section& section) {
        for_code_symbols(elf, section, all_names, [&](Symbol symbol, bool is_function) {
            constexpr size_t kMostSymbols = 4096;
            if (symbol.sized || !is_function || symbols.size() == kMostSymbols) return;
            symbol.name = as_text(table.keep({symbol.name.begin(), symbol.name.end()}));
            symbols.push_back(symbol);
        });
    });
    return symbols;
}

void add_symbol_tables_isolated(const Elf& elf, Allowance& allowance, SymbolTable& table) {
    if (isolator == nullptr) return add_symbol_tables(elf.charged_to(allowance), table);
    auto packed = isolator(elf.source().files(), [&] {
        SymbolTable found;
        Allowance for_reading;
        add_symbol_tables(elf.charged_to(for_reading), found);
        Buffer bytes;
        for (const Symbol& symbol : found.symbols()) {
            if (!allowance.take(symbol.name.size() + sizeof symbol)) break;
            append_block(bytes, as_bytes(symbol.name));
            pack(bytes, symbol.range);
            pack(bytes, symbol.sized);
            pack(bytes, symbol.local);
        }
        return bytes;
    });
    if (!packed || !allowance.take(packed->size())) return;
    std::vector<Symbol> symbols;
    for (ByteReader reader(table.keep(*std::move(packed))); !reader.done();) {
        Symbol& symbol = symbols.emplace_back(Symbol{as_text(reader.block())});
        unpack(reader, symbol.range);
        unpack(reader, symbol.sized);
        unpack(reader, symbol.local);
    }
    table.add(std::move(symbols));
}

void Elf::add_symbols(SymbolTable& table) const {
    add_symbol_tables(*this, table);
    add_plt_stubs(*this, table);
}

}  // namespace sonde::object
