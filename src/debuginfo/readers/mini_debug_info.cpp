#include "debuginfo/readers/mini_debug_info.hpp"

#include <lzma.h>

namespace sonde::debuginfo {

std::optional<object::Elf> read_mini_debug_info(const object::Elf& binary) {
    constexpr uint64_t kMaxSize = 512 * kMiB;
    const object::Section* section = binary.section(".gnu_debugdata");
    if (section == nullptr) return std::nullopt;
    auto packed = binary.read(*section);
    if (!packed) return std::nullopt;

    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, kMaxSize, 0);
    stream.next_in = packed->data();
    stream.avail_in = packed->size();
    Buffer bytes;
    while (status == LZMA_OK && stream.total_out < kMaxSize) {
        bytes.resize(stream.total_out + kMiB);
        stream.next_out = &bytes[stream.total_out];
        stream.avail_out = kMiB;
        status = lzma_code(&stream, LZMA_FINISH);
    }
    bytes.resize(stream.total_out);
    lzma_end(&stream);
    if (status != LZMA_STREAM_END) return std::nullopt;
    auto elf = object::Elf::parse(object::Source::in_memory(std::move(bytes)));
    return elf ? std::optional(*std::move(elf)) : std::nullopt;
}

}  // namespace sonde::debuginfo
