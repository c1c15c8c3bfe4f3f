#pragma once

#include "engines/stub/protocol.hpp"
#include "tracking/tracker.hpp"
#include "unwind/walker.hpp"

namespace sonde::engines::stub {

/// The parts of one stack, as they arrive. They form two ranges of memory if the thread was on its
/// alternate signal stack.
class StackParts {
public:
    void add(const StackPartRecord& part, Bytes bytes);
    /// False if parts were lost.
    bool has_all_of(const StackHead& head) const { return head.part_count == count_; }
    unwind::StackCopy stretch(size_t index) const {
        return {stretches_[index].start, stretches_[index].bytes};
    }
    /// At most `size` bytes of the first range, from `start` on.
    unwind::StackCopy part_from(Address start, size_t size) const;
    Address end() const { return stretches_[last_].start + stretches_[last_].bytes.size(); }
    void clear();

private:
    struct Stretch {
        Address start = 0;
        Buffer bytes;
    };
    std::array<Stretch, 2> stretches_;
    size_t last_ = 0;
    uint32_t count_ = 0;
};

class StackUnwinder {
public:
    struct Outcome {
        tracking::RawStack stack;
        /// The walk needed memory just past the end of a copy that `fallback_copy_size` limited.
        bool needs_longer_copy = false;
    };
    /// The frames are valid until the next call.
    Outcome unwind(const StackHead& head, const StackParts& parts,
                   const tracking::AddressSpace& space);
    /// Whether the walk needs other memory than `size` bytes from the stack pointer on.
    bool needs_more_than(size_t size, const StackHead& head, const StackParts& parts,
                         const tracking::AddressSpace& space);

private:
    static constexpr size_t kMaxFrames = 16384;

    std::unique_ptr<unwind::RuleCache> cache_ = std::make_unique<unwind::RuleCache>();
    std::vector<Address> frames_ = std::vector<Address>(kMaxFrames);
};

}  // namespace sonde::engines::stub
