#pragma once

#include "sampling/process_runtimes.hpp"

namespace sonde::sampling {

/// The walker's ModuleSet for a process that has a runtime. It notes each frame for the runtime to
/// merge with its own, and lets the runtime step over the code of its JIT.
class NativeTrail {
public:
    NativeTrail(const tracking::AddressSpace& space, AttachedRuntime& attached)
        : space_(space), attached_(attached) {}

    unwind::Recipe find(Address address, bool interrupted) const {
        return space_.find(address, interrupted);
    }
    uint64_t version() const { return space_.version(); }
    void before_step(Address address, const unwind::Frame& frame, unwind::Recipe& recipe);

    /// Returns the noted frames, root first.
    std::vector<runtimes::NativeFrame> finish();

private:
    const tracking::AddressSpace& space_;
    AttachedRuntime& attached_;
    std::vector<runtimes::NativeFrame> frames_;
};

}  // namespace sonde::sampling
