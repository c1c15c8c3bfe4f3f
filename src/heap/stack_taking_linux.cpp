#include "heap/stack_taking.hpp"
#include "in_process/walking/map_keeper.hpp"
#include "in_process/walking/walk.hpp"
#include "os/clock.hpp"

namespace sonde::heap {

bool can_take_stacks() noexcept { return exchange.map != nullptr; }

void take_stack(Sample& sample, in_process::Workspace& space) noexcept {
    struct Job {
        Sample& sample;
        in_process::Workspace& space;
        in_process::SavedRegisters registers;
    } job{sample, space};
    auto work = [](void* argument) {
        Job& given = *static_cast<Job*>(argument);
        in_process::Walked& walked = given.sample.header.stack;
        unwind::Registers registers = in_process::read_registers(given.registers);
        walked = in_process::walk(exchange, given.space, registers, monotonic_now());
        exchange.begin_hold(given.space, registers, walked);
        post_sample(given.sample, given.space);
        exchange.end_hold(given.space);
    };
    in_process::save_registers(job.registers);
    in_process::call_on_stack(space.stack.data() + space.stack.size(), work, &job);
}

std::unique_ptr<in_process::CodeHistory> make_code_history(tracking::Modules& modules) {
    return std::make_unique<in_process::MapKeeper>(exchange, modules);
}

}  // namespace sonde::heap
