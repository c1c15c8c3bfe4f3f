#pragma once

#include "sampling/process_runtimes.hpp"

namespace sonde::sampling {

/// The walker's ModuleSet for a process that has a runtime. It notes each frame for the runtime to
/// merge with its own, and lets the runtime step over the code of its JIT.
class NativeTrail : public tracking::SpaceView {
public:
    NativeTrail(const tracking::AddressSpace& space, AttachedRuntime& attached)
        : SpaceView(space), attached_(attached) {}

    void before_step(Address address, const unwind::Frame& frame, unwind::Recipe& recipe);

    /// Returns the noted frames, root first.
    std::vector<runtimes::NativeFrame> finish();

private:
    AttachedRuntime& attached_;
    std::vector<runtimes::NativeFrame> frames_;
};

}  // namespace sonde::sampling
