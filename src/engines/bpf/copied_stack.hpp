#pragma once

#include "decoders/perf/unwinder.hpp"
#include "engines/bpf/kernel/protocol.h"
#include "sampling/process_runtimes.hpp"

namespace sonde::engines::bpf {

/// Walks the registers and the memory that one record of the ring holds.
class CopiedStack final : public decoders::UserState {
public:
    /// How much of the stack from `Sample::stack_start` on the last walk has needed.
    struct Use {
        /// The end of the highest word that it has read.
        Address end = 0;
        /// The last address that it could not read, or 0.
        Address missed = 0;
    };

    /// `record` starts with a Sample, and must stay in place for as long as this is used.
    /// `runtime` is that of its process, or null.
    void assign(Bytes record, sampling::AttachedRuntime* runtime);
    /// The frames of the last walk, root first, if there is a runtime.
    std::span<const runtimes::NativeFrame> natives() const { return natives_; }
    /// What follows `address` in the stretch that has it; empty if none does.
    Bytes bytes_at(Address address) const;
    const Use& use() const { return use_; }

    const unwind::Registers& registers() const override { return registers_; }
    bool has_memory() const override { return !stretches_.empty(); }
    tracking::RawStack walk(const tracking::AddressSpace& space, unwind::RuleCache& cache) override;

private:
    struct Reader;
    /// A frame takes at least 16 bytes of the largest copy.
    static constexpr size_t kMaxFrames = 1 << 19;

    Bytes record_;
    const Sample* sample_ = nullptr;
    std::span<const Stretch> stretches_;
    unwind::Registers registers_;
    Use use_;
    sampling::AttachedRuntime* runtime_ = nullptr;
    std::vector<runtimes::NativeFrame> natives_;
    /// It is left uninitialized, so that only its used part takes memory.
    std::unique_ptr<Address[]> frames_ = std::make_unique_for_overwrite<Address[]>(kMaxFrames);
};

}  // namespace sonde::engines::bpf
