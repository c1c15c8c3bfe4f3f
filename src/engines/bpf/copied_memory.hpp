#pragma once

#include "engines/bpf/copied_stack.hpp"
#include "runtimes/memory.hpp"

namespace sonde::engines::bpf {

/// The memory that a capture plan has copied for one sample, and that sample's stack.
class CopiedMemory final : public runtimes::Memory {
public:
    /// Takes in a record of pieces, and forgets those of earlier samples.
    void add(Bytes record);
    /// Makes it ready for reading, with only the pieces that belong to that sample.
    void finish(const SampleHead& head, const CopiedStack& stack);
    bool read(std::span<const MemoryPiece> pieces) override;

private:
    struct Part {
        Address start = 0;
        uint64_t size = 0;
        /// In `bytes_`.
        size_t offset = 0;
    };

    void begin(const SampleHead& head);
    /// What follows `address` in the part that has it; empty if none does.
    Bytes bytes_at(Address address) const;

    /// Of the sample.
    uint64_t time_ = 0;
    const CopiedStack* stack_ = nullptr;
    Buffer bytes_;
    /// Once finished, they are sorted, and each reaches further than the one before.
    std::vector<Part> parts_;
};

}  // namespace sonde::engines::bpf
