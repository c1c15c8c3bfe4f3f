#include "engines/bpf/copied_memory.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"

namespace sonde::engines::bpf {

void CopiedMemory::begin(const SampleHead& head) {
    if (std::exchange(time_, head.time) == head.time) return;
    bytes_.clear();
    parts_.clear();
}

void CopiedMemory::add(Bytes record) {
    ByteReader reader(record);
    begin(reader.read<SampleHead>());
    size_t first = bytes_.size();
    bytes_.insert(bytes_.end(), record.begin(), record.end());
    while (!reader.done()) {
        auto piece = reader.read<Piece>();
        size_t offset = first + reader.position();
        reader.take((piece.size + 7) / 8 * 8);
        if (reader.ok()) parts_.push_back({piece.address, piece.size, offset});
    }
}

void CopiedMemory::finish(const SampleHead& head, const CopiedStack& stack) {
    stack_ = &stack;
    begin(head);
    std::ranges::sort(parts_, {}, &Part::start);
    Address reached = 0;
    std::erase_if(parts_, [&](const Part& part) {
        Address end = part.start + part.size;
        return end <= std::exchange(reached, std::max(reached, end));
    });
}

Bytes CopiedMemory::bytes_at(Address address) const {
    auto after = std::ranges::upper_bound(parts_, address, {}, &Part::start);
    if (after == parts_.begin()) return {};
    const Part& part = *std::prev(after);
    return Bytes(bytes_)
        .subspan(part.offset, part.size)
        .subspan(std::min(address - part.start, part.size));
}

bool CopiedMemory::read(std::span<const MemoryPiece> pieces) {
    for (auto [start, buffer] : pieces) {
        while (!buffer.empty()) {
            Bytes found = bytes_at(start);
            if (found.empty()) found = stack_->bytes_at(start);
            if (found.empty()) return false;
            size_t size = std::min(found.size(), buffer.size());
            std::memcpy(buffer.data(), found.data(), size);
            start += size;
            buffer = buffer.subspan(size);
        }
    }
    return true;
}

}  // namespace sonde::engines::bpf
