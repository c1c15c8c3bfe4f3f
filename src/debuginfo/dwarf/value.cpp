#include "debuginfo/dwarf/value.hpp"

namespace sonde::debuginfo::dwarf {

uint64_t read_number(ByteReader& reader, size_t size) {
    uint64_t number = 0;
    if (Bytes bytes = reader.take(size); !bytes.empty())
        std::memcpy(&number, bytes.data(), std::min(size, sizeof number));
    return number;
}

uint64_t read_initial_length(ByteReader& reader, Encoding& encoding) {
    uint64_t length = reader.read<uint32_t>();
    bool is_64_bit = length == UINT32_MAX;
    encoding.offset_size = is_64_bit ? 8 : 4;
    return is_64_bit ? reader.read<uint64_t>() : length;
}

std::optional<uint8_t> fixed_size(Form form, Encoding encoding) {
    switch (form) {
        case Form::kFlagPresent:
        case Form::kImplicitConst: return 0;
        case Form::kData1:
        case Form::kFlag:
        case Form::kRef1:
        case Form::kStrx1:
        case Form::kAddrx1: return 1;
        case Form::kData2:
        case Form::kRef2:
        case Form::kStrx2:
        case Form::kAddrx2: return 2;
        case Form::kStrx3:
        case Form::kAddrx3: return 3;
        case Form::kData4:
        case Form::kRef4:
        case Form::kRefSup4:
        case Form::kStrx4:
        case Form::kAddrx4: return 4;
        case Form::kData8:
        case Form::kRef8:
        case Form::kRefSig8:
        case Form::kRefSup8: return 8;
        case Form::kData16: return 16;
        case Form::kAddr: return encoding.address_size;
        case Form::kRefAddr:
            return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
        case Form::kStrp:
        case Form::kLineStrp:
        case Form::kStrpSup:
        case Form::kSecOffset:
        case Form::kGnuRefAlt:
        case Form::kGnuStrpAlt: return encoding.offset_size;
        default: return std::nullopt;
    }
}

Value read_value(ByteReader& reader, Form form, Encoding encoding) {
    if (form == Form::kIndirect) form = static_cast<Form>(reader.uleb());
    if (auto size = fixed_size(form, encoding)) return {form, read_number(reader, *size)};
    switch (form) {
        case Form::kString: return {form, 0, reader.c_string()};
        case Form::kSdata: return {form, static_cast<uint64_t>(reader.sleb())};
        case Form::kUdata:
        case Form::kRefUdata:
        case Form::kStrx:
        case Form::kAddrx:
        case Form::kLoclistx:
        case Form::kRnglistx:
        case Form::kGnuAddrIndex:
        case Form::kGnuStrIndex: return {form, reader.uleb()};
        case Form::kBlock1: reader.take(reader.read<uint8_t>()); break;
        case Form::kBlock2: reader.take(reader.read<uint16_t>()); break;
        case Form::kBlock4: reader.take(reader.read<uint32_t>()); break;
        case Form::kBlock:
        case Form::kExprloc: reader.block(); break;
        default: reader.fail();
    }
    return {form};
}

}  // namespace sonde::debuginfo::dwarf
