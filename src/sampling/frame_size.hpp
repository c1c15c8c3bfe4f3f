#pragma once

#include "tracking/address_space.hpp"
#include "unwind/frame.hpp"

namespace sonde::sampling {

/// The walker's ModuleSet for a thread whose frame pointer is not known, as the system does not
/// tell that of a waiting thread. Where a function's frame has one size, which its prologue shows,
/// the frame pointer follows from the stack pointer. Only code for x86-64 is read so.
class FrameSizes {
public:
    explicit FrameSizes(const tracking::AddressSpace& space) : space_(space) {}

    unwind::Recipe find(Address address, bool interrupted) const {
        return space_.find(address, interrupted);
    }
    uint64_t version() const { return space_.version(); }
    void before_step(Address address, const unwind::Frame& frame, const unwind::Recipe& recipe);

    /// The thread's, if the walk has needed it and could work it out.
    std::optional<Address> frame_pointer() const { return frame_pointer_; }

private:
    /// Whether the call that returns to `address` can have entered the function at `entry`.
    bool may_call(Address address, Address entry) const;

    const tracking::AddressSpace& space_;
    std::optional<Address> frame_pointer_;
};

/// How far the function `code` moves the stack pointer after it has pushed its registers. Nothing
/// if that can vary, as with alloca. It may refuse a function whose bytes only look so.
std::optional<uint64_t> fixed_frame_size(Bytes code);

}  // namespace sonde::sampling
