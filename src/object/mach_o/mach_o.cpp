// 64-bit Mach-O, as <mach-o/loader.h> and <mach-o/fat.h> declare it.
#include "object/mach_o/mach_o.hpp"

#include "base/byte_reader.hpp"

namespace sonde::object {
namespace {

constexpr uint64_t kHeaderSize = 32;
enum Command : uint32_t {
    kSymbols = 2,
    kSegment = 0x19,
    kUuid = 0x1b,
    kCodeSignature = 0x1d,
    kFunctionStarts = 0x26
};

/// Gives DWARF's sections the names that they have in other formats.
std::string portable_section_name(Bytes field) {
    // A name of 16 characters has no terminator, and a longer one is cut there.
    std::string name(as_text(field).substr(0, as_text(field).find('\0')));
    if (name == "__debug_str_offs") return ".debug_str_offsets";
    return name.starts_with("__debug_") ? "." + name.substr(2) : name;
}

}  // namespace

std::optional<uint64_t> MachO::read_segment(Bytes command, uint64_t start, bool is_loaded) {
    constexpr uint32_t kHasInstructions = 0x80000400;
    constexpr size_t kMostSections = 255;
    ByteReader reader(command);
    std::string_view name = string_at(reader.take(16), 0);
    auto [address, size, offset, stored] = reader.read<std::array<uint64_t, 4>>();
    reader.take(16);
    if (name == "__TEXT") headers_.image_base = address;
    if (name == "__RESTRICT") is_restricted_ = true;
    while (!reader.done() && sections().size() < kMostSections) {
        Section section{portable_section_name(reader.take(16))};
        reader.take(16);  // The segment's name.
        auto [link_address, length] = reader.read<std::array<uint64_t, 2>>();
        auto words = reader.read<std::array<uint32_t, 8>>();
        section.range = {from_link_address(link_address), length};
        // A dSYM lists the sections of code, but with an offset of 0.
        section.type = words[0] != 0 ? Section::kData : Section::kNoBits;
        section.executable = (words[4] & kHasInstructions) != 0;
        section.offset = FileOffset{start + (is_loaded ? raw(section.range.start) : words[0])};
        add_section_and_segment(std::move(section));
    }
    return name == "__LINKEDIT" ? std::optional(address - offset) : std::nullopt;
}

std::optional<MachO> MachO::parse_slice(const std::shared_ptr<Source>& source, uint64_t start,
                                        bool is_loaded) {
    constexpr uint32_t kMagic = 0xfeedfacf;
    constexpr uint32_t kAmd64 = 0x01000007;
    constexpr uint32_t kArm64 = 0x0100000c;
    Buffer header = source->read_some(start, kHeaderSize);
    auto [magic, cpu, subtype, type, count, commands_size] =
        ByteReader(header).read<std::array<uint32_t, 6>>();
    if (magic != kMagic || commands_size > 16 * kMiB) return std::nullopt;
    MachO file;
    file.source_ = source;
    file.headers_.cpu = cpu == kAmd64 ? Cpu::kAmd64 : cpu == kArm64 ? Cpu::kArm64 : Cpu::kUnknown;
    Tables& tables = file.tables_;
    Buffer commands =
        source->read_some(start + kHeaderSize, std::min<uint64_t>(commands_size, 4 * kMiB));
    uint64_t tables_shift = 0;
    for (ByteReader reader(commands); !reader.done();) {
        auto [command, command_size] = reader.read<std::array<uint32_t, 2>>();
        Bytes content = reader.take(uint64_t{command_size} - 8);
        ByteReader body(content);
        auto table = [&](uint64_t row_size) {
            auto [offset, rows] = body.read<std::array<uint32_t, 2>>();
            return Extent{FileOffset{start + offset}, rows * row_size};
        };
        if (command == kSegment)
            tables_shift = file.read_segment(content, start, is_loaded).value_or(tables_shift);
        if (command == kUuid) {
            file.headers_.ids.code_id = to_upper(to_hex(body.take(16)));
            file.headers_.ids.debug_id = file.ids().code_id + "0";
        }
        if (command == kCodeSignature) tables.signature = table(1);
        if (command == kFunctionStarts) tables.function_starts = table(1);
        if (command != kSymbols) continue;
        tables.symbols = table(16);
        tables.names = table(1);
    }
    if (!is_loaded) return file;
    // In the shared cache, the tables lie far from the code.
    for (Extent* table : {&tables.symbols, &tables.names, &tables.function_starts})
        table->start = FileOffset{raw(table->start) + tables_shift - file.image_base()};
    return file;
}

std::optional<MachO> MachO::parse_loaded(const std::shared_ptr<Source>& memory, Address header) {
    return parse_slice(memory, header, true);
}

std::vector<MachO> MachO::parse(const std::shared_ptr<Source>& source) {
    constexpr uint64_t kUniversal = 0xcafebabe;
    // A Java class has the same magic number, and then a version that is higher than this.
    constexpr uint64_t kMaxSlices = 32;
    std::vector<MachO> files;
    auto add = [&](uint64_t start) {
        if (auto file = parse_slice(source, start, false)) files.push_back(*std::move(file));
    };
    Buffer header = source->read_some(0, 2 * kKiB);
    ByteReader reader(header);
    uint64_t magic = reader.big_endian(4);
    uint64_t count = reader.big_endian(4);
    if (magic != kUniversal && magic != kUniversal + 1) {
        add(0);
        return files;
    }
    size_t word = magic == kUniversal ? 4 : 8;
    for (; count > 0 && count <= kMaxSlices; count--) {
        reader.take(8);
        add(reader.big_endian(word));
        reader.take(2 * word);  // Size and alignment.
    }
    return files;
}

}  // namespace sonde::object
