// Only a PDB's identity. The file is blocks, and a directory that strings them into streams.
#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "object/foreign.hpp"

namespace sonde::object {

std::optional<ForeignFile> parse_pdb(const std::shared_ptr<Source>& source) {
    constexpr std::string_view kMagic{
        "Microsoft C/C++ MSF 7.00\r\n\x1a"
        "DS\0\0\0",
        32};
    constexpr uint32_t kInfoStream = 1;
    constexpr uint32_t kDebugStream = 3;
    Buffer header = read_some(*source, 0, 56);
    ByteReader reader(header);
    if (as_text(reader.take(kMagic.size())) != kMagic) return std::nullopt;
    auto [stated_size, free_map, count, directory_size, unused, map] =
        reader.read<std::array<uint32_t, 6>>();
    uint64_t block_size = stated_size;
    if (block_size < 512 || block_size > 64 * kKiB || directory_size > 64 * kMiB)
        return std::nullopt;
    auto blocks_for = [&](uint64_t size) { return (size + block_size - 1) / block_size; };
    auto block = [&](uint64_t number) {
        return read_some(*source, number * block_size, block_size);
    };

    Buffer directory;
    Buffer numbers = read_some(*source, map * block_size, 4 * blocks_for(directory_size));
    for (ByteReader list(numbers); !list.done();) append(directory, block(list.read<uint32_t>()));
    ByteReader streams(directory);
    ByteReader sizes(streams.take(uint64_t{4} * streams.read<uint32_t>()));
    std::array<Buffer, kDebugStream + 1> heads;
    for (Buffer& head : heads) {
        auto size = sizes.read<uint32_t>();
        Bytes blocks = streams.take(size == UINT32_MAX ? 0 : 4 * blocks_for(size));
        if (!blocks.empty()) head = block(ByteReader(blocks).read<uint32_t>());
    }

    ByteReader info(heads[kInfoStream]);
    auto [version, signature, age] = info.read<std::array<uint32_t, 3>>();
    Bytes guid = info.take(16);
    if (!info.ok()) return std::nullopt;
    // Tools that add to a PDB raise its first age. This one stays as the binary has it.
    if (!heads[kDebugStream].empty())
        age = ByteReader(heads[kDebugStream]).read<std::array<uint32_t, 3>>()[2];
    return ForeignFile{.kind = ForeignFile::Kind::kPdb,
                       .source = source,
                       .size = source->status().size,
                       .debug_id = debug_id_of(guid, age)};
}

}  // namespace sonde::object
