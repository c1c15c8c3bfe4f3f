#include "base/environment.hpp"
#include "engines/suspend/debugger.hpp"

namespace sonde::engines::suspend {

Result<> check_observable(uint32_t pid) {
    auto status = trace::process_status(pid);
    if (!status) return fail("there is no process {}", pid);
    if (status->state == trace::TaskStatus::State::kDead) return fail("process {} has exited", pid);
    return pid != own_process_id() ? Result<>() : fail("process {} is Sonde itself", pid);
}

}  // namespace sonde::engines::suspend
