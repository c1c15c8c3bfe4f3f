#include "base/clock.hpp"
#include "engines/heap/stack_taking.hpp"
#include "engines/live/map_keeper.hpp"
#include "engines/live/walk.hpp"

namespace sonde::engines::heap {

bool can_take_stacks() noexcept { return exchange.map != nullptr; }

void take_stack(Sample& sample, live::Workspace& space) noexcept {
    struct Job {
        Sample& sample;
        live::Workspace& space;
        live::SavedRegisters registers;
    } job{sample, space};
    auto work = [](void* argument) {
        Job& given = *static_cast<Job*>(argument);
        given.sample.header.stack = live::walk(
            exchange, given.space, live::read_registers(given.registers), monotonic_now());
        post_sample(given.sample, given.space);
    };
    live::save_registers(job.registers);
    live::call_on_stack(space.stack.data() + space.stack.size(), work, &job);
}

std::unique_ptr<local::CodeHistory> make_code_history(trace::Modules& modules) {
    return std::make_unique<live::MapKeeper>(exchange, modules);
}

}  // namespace sonde::engines::heap
