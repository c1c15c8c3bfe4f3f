// 64-bit Mach-O, as <mach-o/loader.h> and <mach-o/fat.h> declare it.
#include "base/byte_reader.hpp"
#include "object/foreign.hpp"

namespace sonde::object {
namespace {

constexpr uint64_t kHeaderSize = 32;
enum Command : uint32_t { kSymbols = 2, kSegment = 0x19, kUuid = 0x1b, kFunctionStarts = 0x26 };

uint64_t read_big_endian(ByteReader& reader, size_t size) {
    uint64_t value = 0;
    for (uint8_t byte : reader.take(size)) value = value << 8 | byte;
    return value;
}

/// Each of its sections becomes one of our segments.
void read_segment(ForeignFile& file, ByteReader reader) {
    constexpr uint32_t kHasInstructions = 0x80000400;
    constexpr size_t kMostSections = 255;
    std::string_view name = string_at(reader.take(16), 0);
    auto [address, size, offset, stored] = reader.read<std::array<uint64_t, 4>>();
    reader.take(16);
    if (name == "__TEXT") file.image_base = address;
    while (!reader.done() && file.segments.size() < kMostSections) {
        if (string_at(reader.take(32), 0) == "__debug_info") file.has_dwarf = true;
        auto [start, length] = reader.read<std::array<uint64_t, 2>>();
        auto fields = reader.read<std::array<uint32_t, 8>>();
        // In a dSYM, code has no place in the file.
        file.segments.push_back({fields[0] != 0 ? Segment::kLoad : 0,
                                 (fields[4] & kHasInstructions) != 0,
                                 FileOffset{raw(file.start) + fields[0]},
                                 {ImageAddress{start - file.image_base}, length}});
    }
}

std::optional<ForeignFile> parse_slice(const std::shared_ptr<Source>& source, uint64_t start,
                                       uint64_t size) {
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
    Buffer commands = read_some(*source, start + kHeaderSize, commands_size);
    for (ByteReader reader(commands); !reader.done();) {
        auto [command, command_size] = reader.read<std::array<uint32_t, 2>>();
        ByteReader body(reader.take(uint64_t{command_size} - 8));
        auto table = [&](uint64_t row_size) {
            auto [offset, rows] = body.read<std::array<uint32_t, 2>>();
            return ForeignFile::Table{start + offset, rows * row_size};
        };
        if (command == kSegment) read_segment(file, body);
        if (command == kUuid) file.debug_id = to_upper(to_hex(body.take(16))) + "0";
        if (command == kFunctionStarts) file.bounds = table(1);
        if (command != kSymbols) continue;
        file.symbols = table(16);
        file.names = table(1);
    }
    return file;
}

}  // namespace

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
    uint64_t magic = read_big_endian(reader, 4);
    uint64_t count = read_big_endian(reader, 4);
    if (magic != kUniversal && magic != kUniversal + 1) {
        add(0, source->status().size);
        return files;
    }
    size_t word = magic == kUniversal ? 4 : 8;
    for (; count > 0 && count <= kMaxSlices; count--) {
        reader.take(8);
        uint64_t start = read_big_endian(reader, word);
        add(start, read_big_endian(reader, word));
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
    Buffer names = read_some(*file.source, file.names.start, file.names.size);
    for (ByteReader reader(symbols); !reader.done();) {
        std::string_view name = name_at(names, reader.read<uint32_t>(), kMaxNameSize);
        uint8_t type = reader.read<std::array<uint8_t, 4>>()[0];
        ImageAddress address{reader.read<uint64_t>() - file.image_base};
        if ((type & kKindBits) != kInSection || name.starts_with("ltmp")) continue;
        if (std::string& known = functions[address].name; known.empty())
            known = name.substr(name.starts_with('_') ? 1 : 0);
    }
    close_gaps(functions, file.segments);
    return functions;
}

}  // namespace sonde::object
