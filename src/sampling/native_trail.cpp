#include "sampling/native_trail.hpp"

#include <algorithm>

#include "unwind/arch.hpp"

namespace sonde::sampling {

void NativeTrail::before_step(Address address, const unwind::Frame& frame, unwind::Recipe& recipe) {
    using runtimes::NativeFrame;
    NativeFrame& native = frames_.emplace_back(NativeFrame{
        address, frame.registers().get(unwind::NativeArch::kRoles.stack_pointer).value_or(0)});
    const tracking::Mapping* mapping = space_.mapping_at(address);
    if (mapping == nullptr) return;
    tracking::Module& module = *mapping->module;
    if (module.description.kind == journal::ModuleKind::kAnonymous) {
        native.origin = NativeFrame::Origin::kJit;
        if (auto own = attached_.runtime->leave_jit_code(space_, frame)) recipe = *own;
    }
    if (attached_.is_in(*mapping)) native.origin = NativeFrame::Origin::kRuntime;
    if (!module.file) return;
    if (auto range = module.load_image().function_at(ImageAddress{address - mapping->bias})) {
        native.function = mapping->bias + raw(range->start);
        native.function_end = native.function + range->size;
    }
}

std::vector<runtimes::NativeFrame> NativeTrail::finish() {
    std::ranges::reverse(frames_);
    return std::move(frames_);
}

}  // namespace sonde::sampling
