#include <pthread.h>
#include <unistd.h>

#include "debugger/mach_debugger.hpp"
#include "in_process/state/process.hpp"
#include "object/mach_o/protection.hpp"

// Declared in XNU's <sys/codesign.h>. The operation 0 gives the flags.
extern "C" int csops(pid_t pid, unsigned operation, void* buffer, size_t size);

namespace sonde::debugger {

Result<std::unique_ptr<Debugger>> Debugger::create() {
    return std::unique_ptr<Debugger>(
        std::make_unique<MachDebugger>(os::mach::System::real(), in_process::own_tid()));
}

Result<> check_stoppable(uint32_t pid) {
    SONDE_TRY(check_observable(pid));
    os::mach::System& system = os::mach::System::real();
    if (auto task = system.task_of(pid)) {
        system.release(*task);
        return {};
    }
    object::Protection protection;
    ::csops(static_cast<pid_t>(pid), 0, &protection.flags, sizeof protection.flags);
    return fail("cannot attach to {}: {}", describe_process(pid),
                protection.explain_refused_task(::geteuid() == 0));
}

// macOS delays and coalesces the timers of lower QoS classes.
void request_low_latency() { ::pthread_set_qos_class_self_np(QOS_CLASS_USER_INTERACTIVE, 0); }

}  // namespace sonde::debugger
