#include "base/stream.hpp"

#include <algorithm>

#include "base/byte_writer.hpp"

namespace sonde {

Result<size_t> MemoryInput::read(std::span<uint8_t> into) {
    size_t size = std::min(into.size(), bytes_.size());
    std::ranges::copy(bytes_.first(size), into.begin());
    bytes_ = bytes_.subspan(size);
    return size;
}

Result<> MemoryOutput::write(Bytes more) {
    append(bytes, more);
    return {};
}

Result<Bytes> PeekedInput::peek(size_t size) {
    SONDE_ASSIGN(head_, read_up_to(source_, size));
    unread_ = MemoryInput(head_);
    return Bytes(head_);
}

Result<size_t> PeekedInput::read(std::span<uint8_t> into) {
    SONDE_ASSIGN(size_t early, unread_.read(into));
    SONDE_ASSIGN(size_t late, source_.read(into.subspan(early)));
    return early + late;
}

Result<Buffer> read_up_to(Input& input, uint64_t limit) {
    Buffer bytes;
    while (bytes.size() < limit) {
        size_t filled = bytes.size();
        size_t wanted = std::min<uint64_t>(limit - filled, std::max<uint64_t>(filled, 16 * kKiB));
        bytes.resize(filled + wanted);
        SONDE_ASSIGN(size_t got, input.read(std::span(bytes).subspan(filled)));
        bytes.resize(filled + got);
        if (got < wanted) break;
    }
    return bytes;
}

void TextWriter::flush() {
    if (status_) status_ = output_.write(as_bytes(pending_));
    pending_.clear();
}

Result<> TextWriter::finish() {
    flush();
    return status_;
}

}  // namespace sonde
