// On macOS, every function that calls another keeps a frame record.
#include <pthread.h>

#include "heap/stack_taking.hpp"
#include "in_process/walking/loader_log.hpp"

namespace sonde::heap {

bool can_take_stacks() noexcept { return true; }

void take_stack(Sample& sample, in_process::Workspace& space) noexcept {
    using journal::WalkEnd;
    // The system's libraries sign their return addresses.
    constexpr Address kAddress = (Address{1} << 47) - 1;
    struct Record {
        const Record* callers;
        Address return_address;
    };
    pthread_t self = ::pthread_self();
    auto top = reinterpret_cast<Address>(::pthread_get_stackaddr_np(self));
    Address bottom = top - ::pthread_get_stacksize_np(self);
    sample.caller &= kAddress;
    const auto* record = static_cast<const Record*>(__builtin_frame_address(0));
    uint32_t count = 0;
    auto is_on_stack = [&] {
        auto place = reinterpret_cast<Address>(record);
        return place >= bottom && place <= top - sizeof(Record) && place % alignof(Record) == 0;
    };
    for (; is_on_stack() && count < space.frames.size(); record = record->callers) {
        bottom = reinterpret_cast<Address>(record + 1);
        if (Address address = record->return_address & kAddress; address != 0)
            space.frames[count++] = address - 1;
    }
    // On a fiber's stack, whose bounds are not known.
    if (count == 0) space.frames[count++] = sample.caller - 1;
    WalkEnd end = record == nullptr ? WalkEnd::kRoot
                  : is_on_stack()   ? WalkEnd::kTooManyFrames
                                    : WalkEnd::kNoFramePointer;
    sample.header.stack = {in_process::LoaderLog::version(), count, end};
    post_sample(sample, space);
}

std::unique_ptr<in_process::CodeHistory> make_code_history(tracking::Modules& modules) {
    return std::make_unique<in_process::LoaderLog>(modules);
}

}  // namespace sonde::heap
