// Microsoft's "PE Format" names the fields.
#include "object/pe/pe.hpp"

#include "base/byte_reader.hpp"
#include "base/checksum.hpp"
#include "object/identity.hpp"

namespace sonde::object {
namespace {

constexpr uint64_t kCoffSectionSize = 40;

Cpu cpu_of_pe_machine(uint16_t machine) {
    switch (machine) {
        case 0x8664: return Cpu::kAmd64;
        case 0xaa64: return Cpu::kArm64;
        case 0x14c: return Cpu::kI386;
        default: return Cpu::kUnknown;
    }
}

}  // namespace

void Pe::read_debug_id(ImageRange directory) {
    constexpr uint32_t kCodeView = 2;
    Buffer entries = read_or_empty({directory.start, std::min(directory.size, 4 * kKiB)});
    for (ByteReader reader(entries); !reader.done();) {
        auto [flags, time, version, type, size, address, offset] =
            reader.read<std::array<uint32_t, 7>>();
        if (type != kCodeView) continue;
        Buffer record = source_->read_some(offset, std::clamp<uint64_t>(size, 24, kMaxNameSize));
        ByteReader fields(record);
        if (as_text(fields.take(4)) != "RSDS") continue;
        Bytes guid = fields.take(16);
        auto age = fields.read<uint32_t>();
        if (!fields.ok()) continue;
        headers_.ids.debug_id = debug_id_of(guid, age);
        headers_.ids.debug_path = fields.c_string();
        return;
    }
}

void Pe::read_sections(Bytes table) {
    constexpr uint32_t kExecutable = 0x20000000;
    constexpr uint64_t kLongestName = 64;
    for (ByteReader reader(table); !reader.done();) {
        std::string name(as_text(reader.take(8)));
        name.resize(std::min(name.find('\0'), name.size()));
        auto [size, address, stored, offset, relocations, lines, counts, flags] =
            reader.read<std::array<uint32_t, 8>>();
        // A longer name is stored as "/" and its offset among the symbols' names.
        if (auto place = name.starts_with('/') ? parse_number(name.substr(1)) : std::nullopt) {
            Buffer text = source_->read_some(raw(tables_.names.start) + *place, kLongestName);
            name = string_at(text, 0);
        }
        add_section_and_segment({.name = std::move(name),
                                 .type = Section::kData,
                                 .executable = (flags & kExecutable) != 0,
                                 .offset = FileOffset{offset},
                                 .range = {ImageAddress{address}, std::min(size, stored)}});
    }
}

std::optional<PeStamp> stamp_of_pe(Bytes first_page) {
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
        reader.take(std::min<uint64_t>((counts >> 16) * kCoffSectionSize, reader.remaining()));
    return PeStamp{size, (uint64_t{time ^ sum} << 32 | checksum(sections)) | 1};
}

std::optional<Pe> Pe::parse(const std::shared_ptr<Source>& source) {
    constexpr uint16_t kWideMagic = 0x20b;
    Buffer stub = source->read_some(0, 64);
    if (stub.size() < 64 || !as_text(stub).starts_with("MZ")) return std::nullopt;
    Buffer headers = source->read_some(ByteReader(Bytes(stub).last(4)).read<uint32_t>(), 16 * kKiB);
    ByteReader reader(headers);
    if (as_text(reader.take(4)) != std::string_view("PE\0\0", 4)) return std::nullopt;
    auto [machine, section_count] = reader.read<std::array<uint16_t, 2>>();
    auto [time, symbols, symbol_count] = reader.read<std::array<uint32_t, 3>>();
    auto [optional_size, flags] = reader.read<std::array<uint16_t, 2>>();
    Pe file;
    file.source_ = source;
    file.headers_.cpu = cpu_of_pe_machine(machine);
    if (symbols != 0) {
        uint64_t names = symbols + symbol_count * kCoffSymbolSize;
        file.tables_.symbols = {FileOffset{symbols}, names - symbols};
        file.tables_.names = {FileOffset{names},
                              ByteReader(source->read_some(names, 4)).read<uint32_t>()};
    }

    ByteReader optional(reader.take(optional_size));
    bool is_wide = file.headers_.is_64_bit = optional.read<uint16_t>() == kWideMagic;
    optional.seek(is_wide ? 24 : 28);
    file.headers_.image_base = is_wide ? optional.read<uint64_t>() : optional.read<uint32_t>();
    optional.seek(56);
    file.headers_.ids.code_id = format("{:08X}{:x}", time, optional.read<uint32_t>());
    auto directory = [&](uint64_t number) {
        ByteReader entry = optional;
        entry.seek((is_wide ? 112 : 96) + 8 * number);
        auto [start, size] = entry.read<std::array<uint32_t, 2>>();
        return ImageRange{ImageAddress{start}, size};
    };
    file.read_sections(reader.take(section_count * kCoffSectionSize));
    if (!reader.ok() || !optional.ok()) return std::nullopt;
    file.headers_.ids.stamp =
        stamp_of_pe(source->read_some(0, 4 * kKiB)).value_or(PeStamp{}).digest;
    file.tables_.exports = directory(0);
    if (file.cpu() == Cpu::kAmd64 || file.cpu() == Cpu::kArm64)
        file.tables_.functions = directory(3);
    file.read_debug_id(directory(6));
    return file;
}

}  // namespace sonde::object
