#include "runtimes/read_ahead.hpp"

#include <algorithm>

namespace sonde::runtimes {

void ReadAhead::begin(Memory& memory, std::span<const Address> expected) {
    memory_ = &memory;
    blocks_.clear();
    bytes_.clear();
    fetch(expected);
}

bool ReadAhead::fetch(std::span<const Address> blocks) {
    if (blocks.empty()) return true;
    size_t first = bytes_.size();
    bytes_.resize(first + blocks.size() * kBlockSize);
    std::vector<MemoryPiece> pieces;
    for (size_t i = 0; i < blocks.size(); i++) {
        if (i != 0 && blocks[i] == blocks[i - 1] + kBlockSize) {
            std::span<uint8_t>& run = pieces.back().buffer;
            run = {run.data(), run.size() + kBlockSize};
        } else {
            pieces.push_back({blocks[i], {&bytes_[first + i * kBlockSize], kBlockSize}});
        }
    }
    if (!memory_->read(pieces)) return false;
    for (size_t i = 0; i < blocks.size(); i++) blocks_[blocks[i]] = {first + i * kBlockSize};
    return true;
}

bool ReadAhead::read(std::span<const MemoryPiece> pieces) {
    std::vector<Address> missing;
    for (const auto& [start, buffer] : pieces) {
        for (Address at = start - start % kBlockSize; at < start + buffer.size();
             at += kBlockSize) {
            if (!blocks_.contains(at)) missing.push_back(at);
        }
    }
    if (!fetch(missing)) return false;
    for (auto [start, buffer] : pieces) {
        while (!buffer.empty()) {
            size_t skipped = start % kBlockSize;
            size_t size = std::min(buffer.size(), kBlockSize - skipped);
            auto block = blocks_.find(start - skipped);
            if (block == blocks_.end()) return false;
            block->second.is_used = true;
            std::memcpy(buffer.data(), &bytes_[block->second.offset + skipped], size);
            start += size;
            buffer = buffer.subspan(size);
        }
    }
    return true;
}

std::vector<Address> ReadAhead::used() const {
    std::vector<Address> used;
    for (const auto& [start, block] : blocks_) {
        if (block.is_used) used.push_back(start);
    }
    std::ranges::sort(used);
    return used;
}

}  // namespace sonde::runtimes
