// 64-bit Mach-O, as <mach-o/loader.h> and <mach-o/fat.h> declare it.
#include "object/mach_o.hpp"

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

/// Each of its sections becomes one of our segments. Returns its address minus its offset, if it is
/// the one that holds the tables.
std::optional<uint64_t> read_segment(ForeignFile& file, ByteReader reader) {
    constexpr uint32_t kHasInstructions = 0x80000400;
    constexpr size_t kMostSections = 255;
    std::string_view name = string_at(reader.take(16), 0);
    auto [address, size, offset, stored] = reader.read<std::array<uint64_t, 4>>();
    reader.take(16);
    if (name == "__TEXT") file.image_base = address;
    if (name == "__RESTRICT") file.is_restricted = true;
    while (!reader.done() && file.segments.size() < kMostSections) {
        // A name that fills its room has no end.
        std::string_view part = as_text(reader.take(32)).substr(0, 16);
        part = part.substr(0, part.find('\0'));
        auto [start, length] = reader.read<std::array<uint64_t, 2>>();
        auto fields = reader.read<std::array<uint32_t, 8>>();
        ImageRange range{ImageAddress{start - file.image_base}, length};
        if (part == "__debug_info") file.has_dwarf = true;
        if (part == "__unwind_info") file.compact_unwind = range;
        if (part == "__eh_frame") file.eh_frame = range;
        if (part == "__stubs" || part == "__auth_stubs") file.stubs = range;
        // In a dSYM, code has no place in the file.
        file.segments.push_back({fields[0] != 0 ? Segment::kLoad : 0,
                                 (fields[4] & kHasInstructions) != 0,
                                 FileOffset{raw(file.start) + fields[0]}, range});
    }
    return name == "__LINKEDIT" ? std::optional(address - offset) : std::nullopt;
}

/// Turns a file's offsets into addresses. In the shared cache, its parts lie far apart.
void relocate(ForeignFile& file, uint64_t tables_shift) {
    for (Segment& segment : file.segments)
        segment.offset = FileOffset{raw(file.start) + raw(segment.range.start)};
    for (ForeignFile::Table* table : {&file.symbols, &file.names, &file.bounds})
        table->start += tables_shift - file.image_base;
}

std::optional<ForeignFile> parse_slice(const std::shared_ptr<Source>& source, uint64_t start,
                                       uint64_t size, bool is_loaded = false) {
    constexpr uint32_t kMagic = 0xfeedfacf;
    constexpr uint32_t kAmd64 = 0x01000007;
    constexpr uint32_t kArm64 = 0x0100000c;
    Buffer header = read_some(*source, start, kHeaderSize);
    auto [magic, cpu, subtype, type, count, commands_size] =
        ByteReader(header).read<std::array<uint32_t, 6>>();
    if (magic != kMagic || commands_size > 16 * kMiB) return std::nullopt;
    ForeignFile file{.kind = ForeignFile::Kind::kMachO,
                     .source = source,
                     .start = FileOffset{start},
                     .size = size,
                     .cpu = cpu == kAmd64   ? Cpu::kAmd64
                            : cpu == kArm64 ? Cpu::kArm64
                                            : Cpu::kUnknown};
    Buffer commands =
        read_some(*source, start + kHeaderSize, std::min<uint64_t>(commands_size, 4 * kMiB));
    uint64_t tables_shift = 0;
    for (ByteReader reader(commands); !reader.done();) {
        auto [command, command_size] = reader.read<std::array<uint32_t, 2>>();
        ByteReader body(reader.take(uint64_t{command_size} - 8));
        auto table = [&](uint64_t row_size) {
            auto [offset, rows] = body.read<std::array<uint32_t, 2>>();
            return ForeignFile::Table{start + offset, rows * row_size};
        };
        if (command == kSegment) tables_shift = read_segment(file, body).value_or(tables_shift);
        if (command == kUuid) {
            file.code_id = to_upper(to_hex(body.take(16)));
            file.debug_id = file.code_id + "0";
        }
        if (command == kCodeSignature) file.signature = table(1);
        if (command == kFunctionStarts) file.bounds = table(1);
        if (command != kSymbols) continue;
        file.symbols = table(16);
        file.names = table(1);
    }
    if (is_loaded) relocate(file, tables_shift);
    return file;
}

}  // namespace

std::optional<ForeignFile> parse_loaded_mach_o(const std::shared_ptr<Source>& memory,
                                               Address header) {
    return parse_slice(memory, header, 0, true);
}

std::vector<ForeignFile> parse_mach_o(const std::shared_ptr<Source>& source) {
    constexpr uint64_t kUniversal = 0xcafebabe;
    // A Java class has the same magic number, and then a version that is higher than this.
    constexpr uint64_t kMaxSlices = 32;
    std::vector<ForeignFile> files;
    auto add = [&](uint64_t start, uint64_t size) {
        if (auto file = parse_slice(source, start, size)) files.push_back(*std::move(file));
    };
    Buffer header = read_some(*source, 0, 2 * kKiB);
    ByteReader reader(header);
    uint64_t magic = reader.big_endian(4);
    uint64_t count = reader.big_endian(4);
    if (magic != kUniversal && magic != kUniversal + 1) {
        add(0, source->status().size);
        return files;
    }
    size_t word = magic == kUniversal ? 4 : 8;
    for (; count > 0 && count <= kMaxSlices; count--) {
        reader.take(8);
        uint64_t start = reader.big_endian(word);
        add(start, reader.big_endian(word));
        reader.take(word);
    }
    return files;
}

ForeignFile::Functions read_mach_o_functions(const ForeignFile& file) {
    constexpr uint8_t kKindBits = 0xee;
    constexpr uint8_t kInSection = 0x0e;
    ForeignFile::Functions functions;
    // Stripping keeps this list, without which a name could reach over functions that have none.
    Buffer starts = read_some(*file.source, file.bounds.start, file.bounds.size);
    ByteReader list(starts);
    for (uint64_t address = 0, step = 0; (step = list.uleb()) != 0;)
        functions[ImageAddress{address += step}];

    Buffer symbols = read_some(*file.source, file.symbols.start, file.symbols.size);
    // The libraries of the shared cache have one table of names between them, which is large.
    constexpr uint64_t kUsualName = 256;
    bool reads_singly = file.names.size > symbols.size() / 16 * kUsualName;
    Buffer names =
        reads_singly ? Buffer() : read_some(*file.source, file.names.start, file.names.size);
    auto read_name = [&](uint64_t offset) {
        if (!reads_singly) return name_at(names, offset, kMaxNameSize);
        for (uint64_t size : {kUsualName, uint64_t{kMaxNameSize}}) {
            names = read_some(*file.source, file.names.start + offset,
                              std::min(size, file.names.size - std::min(offset, file.names.size)));
            if (std::ranges::count(names, 0) != 0) break;
        }
        return string_at(names, 0);
    };
    for (ByteReader reader(symbols); !reader.done();) {
        auto name_offset = reader.read<uint32_t>();
        uint8_t type = reader.read<std::array<uint8_t, 4>>()[0];
        ImageAddress address{reader.read<uint64_t>() - file.image_base};
        if ((type & kKindBits) != kInSection) continue;
        std::string_view name = read_name(name_offset);
        if (name.starts_with("ltmp") || name == "<redacted>") continue;
        if (std::string& known = functions[address].name; known.empty())
            known = name.substr(name.starts_with('_') ? 1 : 0);
    }
    close_gaps(functions, file.segments);
    return functions;
}

}  // namespace sonde::object
