#pragma once

#include "base/memory_piece.hpp"

namespace sonde::os {

struct ThreadId {
    uint32_t pid = 0;
    uint32_t tid = 0;
};

/// Reads the memory of other processes, each through one of its threads.
class MemoryReader {
public:
    virtual ~MemoryReader() = default;

    /// Copies up to the first byte that cannot be read, and returns that part of `buffer`.
    virtual Bytes read(ThreadId id, Address start, std::span<uint8_t> buffer) = 0;
    /// The thread's id as its own process sees it, and keeps it in its memory.
    virtual uint32_t own_tid(ThreadId id) { return id.tid; }
    /// False unless all pieces could be read.
    virtual bool gather(ThreadId id, std::span<const MemoryPiece> pieces) {
        for (const MemoryPiece& piece : pieces) {
            if (read(id, piece.start, piece.buffer).size() != piece.buffer.size()) return false;
        }
        return true;
    }
};

}  // namespace sonde::os
