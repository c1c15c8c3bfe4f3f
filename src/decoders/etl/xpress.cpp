#include "decoders/etl/xpress.hpp"

#include "base/byte_reader.hpp"

namespace sonde::etl {
namespace {

/// Each step is taken only if the last one gave its highest value.
class Lengths {
public:
    uint64_t read(unsigned first_bits, ByteReader& reader) {
        if (first_bits < 7) return first_bits + 3;
        // Two matches share a byte.
        if (!has_nibble_) nibbles_ = reader.read<uint8_t>();
        unsigned nibble = has_nibble_ ? nibbles_ >> 4 : nibbles_ & 15U;
        has_nibble_ = !has_nibble_;
        if (nibble < 15) return nibble + 10;
        if (auto byte = reader.read<uint8_t>(); byte < 255) return byte + 25U;
        uint64_t length = reader.read<uint16_t>();
        return (length != 0 ? length : reader.read<uint32_t>()) + 3;
    }

private:
    unsigned nibbles_ = 0;
    bool has_nibble_ = false;
};

}  // namespace

size_t expand_xpress(Bytes packed, std::span<uint8_t> into) {
    ByteReader reader(packed);
    Lengths lengths;
    size_t size = 0;
    for (uint32_t flags = 0, step = 0; size < into.size(); step++, flags <<= 1) {
        if (step % 32 == 0) flags = reader.read<uint32_t>();
        if (flags >> 31 == 0) {
            into[size] = reader.read<uint8_t>();
            if (!reader.ok()) break;
            size++;
            continue;
        }
        unsigned match = reader.read<uint16_t>();
        size_t distance = (match >> 3) + 1;
        uint64_t length = lengths.read(match & 7, reader);
        if (!reader.ok() || distance > size || length > into.size() - size) break;
        // It may overlap what it writes.
        for (size_t end = size + length; size < end; size++) into[size] = into[size - distance];
    }
    return size;
}

}  // namespace sonde::etl
