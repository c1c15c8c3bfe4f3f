#include "debugger/debugger.hpp"
#include "os/environment.hpp"

namespace sonde::debugger {

Result<> check_observable(uint32_t pid) {
    auto status = os::process_status(pid);
    if (!status) return fail("there is no process {}", pid);
    if (status->state == os::TaskStatus::State::kDead) return fail("process {} has exited", pid);
    return pid != own_process_id() ? Result<>() : fail("process {} is Sonde itself", pid);
}

}  // namespace sonde::debugger
