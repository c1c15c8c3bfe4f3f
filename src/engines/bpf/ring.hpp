#pragma once

#include "base/stream.hpp"
#include "engines/bpf/map_memory.hpp"

namespace sonde::engines::bpf {

/// Reads a BPF ring buffer in place. libbpf's reader cannot stop at a record, which merging with
/// perf's records in time order needs, and it maps the ring twice.
class Ring {
public:
    static Result<Ring> map(int descriptor, size_t size);

    /// The oldest record, which is valid until `pop`; empty if there is none. If a program is still
    /// writing that record, this waits until its interrupt has finished.
    Bytes peek();
    /// Gives the space of the record from `peek` back to the kernel.
    void pop();
    /// How far from the start of the ring the next record lies.
    uint64_t offset() const { return position_ % records_.size(); }

private:
    MapMemory<uint64_t> consumed_;
    /// The kernel's position, and a page later the records.
    MapMemory<uint8_t> produced_;
    Bytes records_;
    uint64_t position_ = 0;
    uint64_t next_position_ = 0;
    /// A copy of the record that crosses the end of the ring.
    Buffer joined_;
};

}  // namespace sonde::engines::bpf
