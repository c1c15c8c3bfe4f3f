#include "object/elf/go_functions.hpp"

#include "base/byte_reader.hpp"
#include "object/elf/name_reader.hpp"

namespace sonde::object {
namespace {

constexpr uint32_t kGo116 = 0xfffffffa;
constexpr uint32_t kGo118 = 0xfffffff0;
constexpr uint32_t kGo120 = 0xfffffff1;
/// The end of the magic number, and two zeros.
constexpr std::string_view kSignature{"\xff\xff\xff\0\0", 5};

/// Go 1.18 and later count from the start of Go's own code, which C code can precede.
std::optional<uint64_t> find_text_start(const Elf& elf, uint64_t stated, uint64_t stated_at) {
    if (stated != 0) return stated;
    // A position-independent program may leave it to the loader.
    const Section* section = elf.section(".rela.dyn");
    auto relocations = section != nullptr ? elf.read(*section) : Result<Buffer>(Buffer());
    for (ByteReader reader(relocations ? Bytes(*relocations) : Bytes()); !reader.done();) {
        auto [place, kind, addend] = reader.read<std::array<uint64_t, 3>>();
        if (place == stated_at) return addend;
    }
    const Section* text = elf.section(".text");
    if (text == nullptr || elf.section(".init") != nullptr) return std::nullopt;
    return raw(text->range.start) + elf.image_base();
}

std::vector<Symbol> parse(const Elf& elf, Bytes table, uint64_t link_address) {
    ByteReader header(table);
    auto magic = header.read<uint32_t>();
    if ((magic != kGo116 && magic != kGo118 && magic != kGo120) || header.take(4).empty() ||
        table[7] != 8)
        return {};
    bool has_offsets = magic != kGo116;
    auto count = header.read<uint64_t>();
    header.read<uint64_t>();  // Files.
    uint64_t stated_at = link_address + header.position();
    std::optional<uint64_t> text =
        has_offsets ? find_text_start(elf, header.read<uint64_t>(), stated_at) : 0;
    auto [names, units, files, programs, functions] = header.read<std::array<uint64_t, 5>>();
    if (!header.ok() || !text || names > table.size() || functions > table.size()) return {};

    // Pairs of a start and the place of its description, then the end of the last function.
    ByteReader list(table.subspan(functions));
    auto word = [&](ByteReader& reader) -> uint64_t {
        return has_offsets ? reader.read<uint32_t>() : reader.read<uint64_t>();
    };
    std::vector<Symbol> symbols;
    NameReader texts(table);
    // Go's functions lie in one section, or in a few that follow each other.
    constexpr int kMaxCodeSections = 256;
    int section_count = 0;
    const Section* section = nullptr;
    for (uint64_t start = word(list); symbols.size() < count;) {
        ByteReader function(table.subspan(functions));
        function.seek(word(list));
        uint64_t end = word(list);
        bool is_sound = word(function) == start && end >= start;
        uint64_t name = names + function.read<uint32_t>();
        ImageRange range{elf.from_link_address(*text + start), end - start};
        if (section == nullptr || !section->range.contains(range.start))
            section =
                ++section_count <= kMaxCodeSections ? elf.code_section_at(range.start) : nullptr;
        if (!list.ok() || !function.ok() || !is_sound || section == nullptr) return {};
        symbols.push_back({texts.at(name), range});
        start = end;
    }
    std::erase_if(symbols, [](const Symbol& symbol) {
        return symbol.name.empty() || symbol.range.size == 0;
    });
    return symbols;
}

}  // namespace

std::vector<Symbol> read_go_functions(const Elf& elf, Buffer& storage) {
    const Section* section = elf.section(".gopclntab");
    if (section == nullptr) section = elf.section(".data.rel.ro.gopclntab");
    // The system's linker merges it into another section.
    bool is_merged = section == nullptr && elf.section(".go.buildinfo") != nullptr;
    if (is_merged) section = elf.section(".data.rel.ro");
    auto bytes =
        section != nullptr && elf.is_64_bit() ? elf.read(*section) : Result<Buffer>(Buffer());
    if (!bytes || bytes->empty()) return {};
    storage = *std::move(bytes);
    uint64_t link_address = raw(section->range.start) + elf.image_base();
    if (!is_merged) return parse(elf, storage, link_address);
    constexpr int kMaxCandidates = 8;
    // Then the sizes of an instruction and of a pointer.
    std::string signature =
        std::string(kSignature) + (elf.cpu() == Cpu::kArm64 ? "\4\10" : "\1\10");
    size_t at = 0;
    for (int i = 0; i < kMaxCandidates &&
                    (at = as_text(storage).find(signature, at + 1)) != std::string_view::npos;
         i++) {
        std::vector<Symbol> symbols =
            parse(elf, Bytes(storage).subspan(at - 1), link_address + at - 1);
        if (!symbols.empty()) return symbols;
    }
    return {};
}

}  // namespace sonde::object
