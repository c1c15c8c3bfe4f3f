// A PDB consists of blocks, and of a directory that lists the blocks of each stream.
#include "object/pe/pdb.hpp"

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "object/identity.hpp"

namespace sonde::object {

std::optional<Pdb> Pdb::parse(const std::shared_ptr<Source>& source) {
    constexpr std::string_view kMagic{
        "Microsoft C/C++ MSF 7.00\r\n\x1a"
        "DS\0\0\0",
        32};
    constexpr uint32_t kInfoStream = 1;
    constexpr uint32_t kDebugStream = 3;
    Buffer header = source->read_some(0, 56);
    ByteReader reader(header);
    if (as_text(reader.take(kMagic.size())) != kMagic) return std::nullopt;
    auto [stated_size, free_map, count, directory_size, unused, map] =
        reader.read<std::array<uint32_t, 6>>();
    uint64_t block_size = stated_size;
    if (block_size < 512 || block_size > 64 * kKiB || directory_size > 64 * kMiB)
        return std::nullopt;
    auto blocks_for = [&](uint64_t size) { return (size + block_size - 1) / block_size; };
    auto block = [&](uint64_t number) {
        return source->read_some(number * block_size, block_size);
    };

    Buffer directory;
    Buffer numbers = source->read_some(map * block_size, 4 * blocks_for(directory_size));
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
    // Tools that add to a PDB raise the info stream's age. The debug stream keeps the binary's.
    if (!heads[kDebugStream].empty())
        age = ByteReader(heads[kDebugStream]).read<std::array<uint32_t, 3>>()[2];
    Pdb file;
    file.source_ = source;
    file.headers_.ids.debug_id = debug_id_of(guid, age);
    return file;
}

}  // namespace sonde::object
