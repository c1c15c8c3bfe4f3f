#pragma once

#include "base/hash_map.hpp"
#include "runtimes/memory.hpp"

namespace sonde::runtimes {

/// Following pointers through another process costs a system call for each. But a thread's sample
/// mostly reads what its last one did, so this fetches all of that in one call.
class ReadAhead final : public Memory {
public:
    /// Begins anew, and fetches the blocks that `used` has given before.
    void begin(Memory& memory, std::span<const Address> expected);
    bool read(std::span<const MemoryPiece> pieces) override;
    /// The blocks that have been read from since `begin`, sorted.
    std::vector<Address> used() const;

private:
    /// A block never crosses the end of a page.
    static constexpr size_t kBlockSize = 256;
    struct Block {
        size_t offset = 0;
        bool is_used = false;
    };

    bool fetch(std::span<const Address> blocks);

    Memory* memory_ = nullptr;
    HashMap<Address, Block> blocks_;
    Buffer bytes_;
};

}  // namespace sonde::runtimes
