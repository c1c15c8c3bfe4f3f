// dyld's shared cache, as its dyld_cache_format.h declares it.
#include "base/byte_reader.hpp"
#include "object/mach_o/mach_o.hpp"

namespace sonde::object {

std::optional<MachO> MachO::find_in_shared_cache(const std::shared_ptr<Source>& memory,
                                                 Address cache, std::string_view debug_id) {
    constexpr uint64_t kFirstMapping = 0x10;
    constexpr uint64_t kImageList = 0x88;
    constexpr uint64_t kRowSize = 32;
    constexpr uint64_t kMostImages = 1 << 16;
    Buffer header = memory->read_some(cache, kImageList + 16);
    if (!as_text(header).starts_with("dyld_v1")) return std::nullopt;
    ByteReader reader(header);
    reader.seek(kFirstMapping);
    Buffer mapping = memory->read_some(cache + reader.read<uint32_t>(), sizeof(Address));
    uint64_t slide = cache - ByteReader(mapping).read<Address>();
    reader.seek(kImageList);
    auto [offset, count] = reader.read<std::array<uint64_t, 2>>();
    Buffer rows = memory->read_some(cache + offset, std::min(count, kMostImages) * kRowSize);
    Buffer uuid = from_hex(debug_id.substr(0, 32));
    for (ByteReader list(rows); !list.done();) {
        ByteReader row(list.take(kRowSize));
        if (!std::ranges::equal(row.take(16), uuid)) continue;
        auto file = parse_loaded(memory, row.read<Address>() + slide);
        if (file && file->ids().debug_id == debug_id) return file;
    }
    return std::nullopt;
}

std::optional<MachO> MachO::open(const std::string& path, std::string_view debug_id) {
    if (auto source = Source::open(path)) {
        for (MachO& file : parse(*source)) {
            if (file.ids().debug_id == debug_id) return std::move(file);
        }
    }
    return open_system_library(debug_id);
}

}  // namespace sonde::object
