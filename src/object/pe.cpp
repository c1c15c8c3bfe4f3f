// Microsoft's "PE Format" names the fields.
#include "base/byte_reader.hpp"
#include "base/checksum.hpp"
#include "object/foreign.hpp"

namespace sonde::object {
namespace {

constexpr uint64_t kCoffSymbolSize = 18;

Buffer read_loaded(const ForeignFile& file, uint64_t start, uint64_t size) {
    auto bytes = read_image(*file.source, file.segments, {ImageAddress{start}, size});
    return bytes ? *std::move(bytes) : Buffer();
}

Cpu cpu_of(uint16_t machine) {
    switch (machine) {
        case 0x8664: return Cpu::kAmd64;
        case 0xaa64: return Cpu::kArm64;
        case 0x14c: return Cpu::kI386;
        default: return Cpu::kUnknown;
    }
}

void read_debug_id(ForeignFile& file, ForeignFile::Table directory) {
    constexpr uint32_t kCodeView = 2;
    Buffer entries = read_loaded(file, directory.start, std::min(directory.size, 4 * kKiB));
    for (ByteReader reader(entries); !reader.done();) {
        auto [flags, time, version, type, size, address, offset] =
            reader.read<std::array<uint32_t, 7>>();
        if (type != kCodeView) continue;
        Buffer record =
            read_some(*file.source, offset, std::clamp<uint64_t>(size, 24, kMaxNameSize));
        ByteReader fields(record);
        if (as_text(fields.take(4)) != "RSDS") continue;
        Bytes guid = fields.take(16);
        auto age = fields.read<uint32_t>();
        if (!fields.ok()) continue;
        file.debug_id = debug_id_of(guid, age);
        file.debug_path = fields.c_string();
        return;
    }
}

void read_sections(ForeignFile& file, ByteReader& reader, size_t count) {
    constexpr uint32_t kExecutable = 0x20000000;
    for (; count > 0 && reader.ok(); count--) {
        std::string_view name = as_text(reader.take(8));
        auto [size, address, stored, offset, relocations, lines, counts, flags] =
            reader.read<std::array<uint32_t, 8>>();
        file.segments.push_back({Segment::kLoad,
                                 (flags & kExecutable) != 0,
                                 FileOffset{offset},
                                 {ImageAddress{address}, std::min(size, stored)}});
        // A longer name is "/" and its place among the symbols' names.
        auto place = name.starts_with('/') ? parse_number(name.substr(1, name.find('\0') - 1))
                                           : std::nullopt;
        if (place &&
            string_at(read_some(*file.source, file.names.start + *place, 12), 0) == ".debug_info")
            file.has_dwarf = true;
    }
}

/// Where the function starts that each x86-64 entry belongs to. One that is chained to another
/// describes only a further part of that one's function.
class Chains {
public:
    Chains(const ForeignFile& file, Bytes table) {
        constexpr uint64_t kLargestInfo = 4 + 256 * 2 + 12;
        uint64_t last = 0;
        for (ByteReader reader(table); !reader.done();) {
            uint64_t info = reader.read<std::array<uint32_t, 3>>()[2];
            if (info == 0 || (info & 1) != 0) continue;
            first_ = std::min(first_, info);
            last = std::max(last, info);
        }
        if (last != 0) infos_ = read_loaded(file, first_, last - first_ + kLargestInfo);
    }

    uint32_t home_of(std::array<uint32_t, 3> entry) const {
        constexpr int kLongestChain = 32;
        constexpr uint8_t kChained = 4 << 3;
        for (int link = 0; link < kLongestChain && (entry[2] & 1) == 0; link++) {
            ByteReader reader(infos_);
            reader.seek(entry[2] - first_);
            auto [flags, prologue_size, count, frame] = reader.read<std::array<uint8_t, 4>>();
            reader.take((count + 1) / 2 * 4);
            auto next = reader.read<std::array<uint32_t, 3>>();
            if ((flags & kChained) == 0 || !reader.ok()) break;
            entry = next;
        }
        return entry[0];
    }

private:
    uint64_t first_ = UINT64_MAX;
    Buffer infos_;
};

void add_amd64_bounds(const ForeignFile& file, Bytes table, ForeignFile::Functions& functions) {
    Chains chains(file, table);
    for (ByteReader reader(table); !reader.done();) {
        auto entry = reader.read<std::array<uint32_t, 3>>();
        auto [start, end, info] = entry;
        if (end <= start) continue;
        ImageAddress home{chains.home_of(entry)};
        auto whole = raw(home) < start ? functions.find(home) : functions.end();
        if (whole != functions.end() && start <= raw(home) + whole->second.size) {
            whole->second.size = std::max(whole->second.size, end - raw(home));
        } else {
            functions[ImageAddress{start}] = {
                end - start, {}, raw(home) != start ? std::optional(home) : std::nullopt};
        }
    }
}

void add_bounds(const ForeignFile& file, ForeignFile::Functions& functions) {
    Buffer table = read_loaded(file, file.bounds.start, file.bounds.size);
    if (file.cpu == Cpu::kAmd64) return add_amd64_bounds(file, table, functions);
    for (ByteReader reader(table); !reader.done();) {
        auto [start, second] = reader.read<std::array<uint32_t, 2>>();
        uint64_t words = (second & 3) != 0
                             ? second >> 2 & 0x7ff
                             : ByteReader(read_loaded(file, second, 4)).read<uint32_t>() & 0x3ffff;
        if (words != 0) functions[ImageAddress{start}].size = words * 4;
    }
}

/// The next export may be many functions away, so only one with known bounds is of use.
void add_exports(const ForeignFile& file, ForeignFile::Functions& functions) {
    Buffer table = read_loaded(file, file.exports.start, file.exports.size);
    auto word_at = [&]<class Word>(uint64_t address, Word) {
        ByteReader reader(table);
        reader.seek(address - file.exports.start);
        return reader.read<Word>();
    };
    ByteReader header(table);
    header.take(24);
    auto [count, addresses, names, ordinals] = header.read<std::array<uint32_t, 4>>();
    for (uint64_t i = 0; i < count && i < table.size() / 4; i++) {
        uint64_t ordinal = word_at(ordinals + 2 * i, uint16_t{});
        auto function = functions.find(ImageAddress{word_at(addresses + 4 * ordinal, uint32_t{})});
        uint64_t name = word_at(names + 4 * i, uint32_t{}) - file.exports.start;
        if (function != functions.end() && function->second.name.empty())
            function->second.name = name_at(table, name, kMaxNameSize);
    }
}

/// MinGW keeps these, for all functions.
void add_symbols(const ForeignFile& file, ForeignFile::Functions& functions) {
    constexpr uint16_t kFunction = 0x20;
    Buffer symbols = read_some(*file.source, file.symbols.start, file.symbols.size);
    Buffer names = read_some(*file.source, file.names.start, file.names.size);
    for (ByteReader reader(symbols); !reader.done();) {
        Bytes name = reader.take(8);
        auto value = reader.read<uint32_t>();
        auto [section, type] = reader.read<std::array<uint16_t, 2>>();
        auto [storage, extras] = reader.read<std::array<uint8_t, 2>>();
        reader.take(extras * kCoffSymbolSize);
        if (!reader.ok() || type != kFunction || section == 0 || section > file.segments.size())
            continue;
        auto [zeros, place] = ByteReader(name).read<std::array<uint32_t, 2>>();
        std::string_view text = zeros == 0 ? name_at(names, place, kMaxNameSize)
                                           : as_text(name).substr(0, as_text(name).find('\0'));
        if (file.cpu == Cpu::kI386 && text.starts_with('_')) text.remove_prefix(1);
        std::string& known =
            functions[ImageAddress{raw(file.segments[section - 1].range.start) + value}].name;
        if (known.empty()) known = text;
    }
}

}  // namespace

std::optional<PeStamp> stamp_of_pe(Bytes first_page) {
    constexpr uint64_t kSectionSize = 40;
    ByteReader reader(first_page);
    reader.seek(60);
    reader.seek(reader.read<uint32_t>());
    Bytes header = reader.take(24);
    ByteReader fields(header);
    auto [magic, counts, time, symbols, symbol_count, sizes] =
        fields.read<std::array<uint32_t, 6>>();
    ByteReader optional(reader.take(sizes & UINT16_MAX));
    optional.seek(56);
    auto [size, header_size, sum] = optional.read<std::array<uint32_t, 3>>();
    if (!as_text(header).starts_with("PE") || !optional.ok()) return std::nullopt;
    Bytes sections =
        reader.take(std::min<uint64_t>((counts >> 16) * kSectionSize, reader.remaining()));
    return PeStamp{size, (uint64_t{time ^ sum} << 32 | checksum(sections)) | 1};
}

std::optional<ForeignFile> parse_pe(const std::shared_ptr<Source>& source) {
    constexpr uint16_t kWideMagic = 0x20b;
    Buffer stub = read_some(*source, 0, 64);
    if (stub.size() < 64 || !as_text(stub).starts_with("MZ")) return std::nullopt;
    Buffer headers =
        read_some(*source, ByteReader(Bytes(stub).last(4)).read<uint32_t>(), 16 * kKiB);
    ByteReader reader(headers);
    if (as_text(reader.take(4)) != std::string_view("PE\0\0", 4)) return std::nullopt;
    auto [machine, section_count] = reader.read<std::array<uint16_t, 2>>();
    auto [time, symbols, symbol_count] = reader.read<std::array<uint32_t, 3>>();
    auto [optional_size, flags] = reader.read<std::array<uint16_t, 2>>();
    ForeignFile file{.source = source, .size = source->status().size, .cpu = cpu_of(machine)};
    if (symbols != 0) {
        file.symbols = {symbols, symbol_count * kCoffSymbolSize};
        file.names.start = symbols + file.symbols.size;
        file.names.size = ByteReader(read_some(*source, file.names.start, 4)).read<uint32_t>();
    }

    ByteReader optional(reader.take(optional_size));
    bool is_wide = optional.read<uint16_t>() == kWideMagic;
    optional.seek(is_wide ? 24 : 28);
    file.image_base = is_wide ? optional.read<uint64_t>() : optional.read<uint32_t>();
    optional.seek(56);
    file.code_id = format("{:08X}{:x}", time, optional.read<uint32_t>());
    auto directory = [&](uint64_t number) {
        ByteReader entry = optional;
        entry.seek((is_wide ? 112 : 96) + 8 * number);
        auto [start, size] = entry.read<std::array<uint32_t, 2>>();
        return ForeignFile::Table{start, size};
    };
    read_sections(file, reader, section_count);
    if (!reader.ok() || !optional.ok()) return std::nullopt;
    file.stamp = stamp_of_pe(read_some(*source, 0, 4 * kKiB)).value_or(PeStamp{}).digest;
    file.exports = directory(0);
    if (file.cpu == Cpu::kAmd64 || file.cpu == Cpu::kArm64) file.bounds = directory(3);
    read_debug_id(file, directory(6));
    return file;
}

ForeignFile::Functions read_pe_functions(const ForeignFile& file) {
    ForeignFile::Functions functions;
    add_bounds(file, functions);
    add_symbols(file, functions);
    add_exports(file, functions);
    for (auto& [start, function] : functions) {
        auto whole = function.part_of ? functions.find(*function.part_of) : functions.end();
        if (whole != functions.end() && function.name.empty()) function.name = whole->second.name;
    }
    close_gaps(functions, file.segments);
    return functions;
}

}  // namespace sonde::object
