#pragma once

#include "tracking/address_space.hpp"
#include "unwind/frame.hpp"

namespace sonde::sampling {

/// The walker's ModuleSet for a thread whose frame pointer is unknown, as /proc does not show it
/// for a blocked thread. If a function's prologue shows a fixed frame size, the frame pointer
/// follows from the stack pointer. Only x86-64 code is analysed.
class FrameSizes : public tracking::SpaceView {
public:
    explicit FrameSizes(const tracking::AddressSpace& space) : SpaceView(space) {}

    void before_step(Address address, const unwind::Frame& frame, const unwind::Recipe& recipe);

    /// The thread's frame pointer, if the walk needed it and could infer it.
    std::optional<Address> frame_pointer() const { return frame_pointer_; }

private:
    /// Whether the call that returns to `address` can have entered the function at `entry`.
    bool may_call(Address address, Address entry) const;

    std::optional<Address> frame_pointer_;
};

/// How far the function `code` moves the stack pointer after it has pushed its registers. Nothing
/// if that can vary, as with alloca. The bytes are scanned, not disassembled, so a fixed frame may
/// be mistaken for a variable one.
std::optional<uint64_t> fixed_frame_size(Bytes code);

}  // namespace sonde::sampling
