#include <pthread.h>
#include <unistd.h>

#include "engines/local/process.hpp"
#include "engines/suspend/mach_debugger.hpp"
#include "object/mach_o.hpp"

// Declared in XNU's <sys/codesign.h>. The operation 0 gives the flags.
extern "C" int csops(pid_t pid, unsigned operation, void* room, size_t size);

namespace sonde::engines::suspend {

Result<std::unique_ptr<Debugger>> Debugger::create() {
    return std::unique_ptr<Debugger>(
        std::make_unique<MachDebugger>(trace::mach::System::real(), local::own_tid()));
}

Result<> check_stoppable(uint32_t pid) {
    SONDE_TRY(check_observable(pid));
    trace::mach::System& system = trace::mach::System::real();
    if (auto task = system.task_of(pid)) {
        system.release(*task);
        return {};
    }
    object::Protection protection;
    ::csops(static_cast<pid_t>(pid), 0, &protection.flags, sizeof protection.flags);
    return fail("cannot attach to {}: {}", describe_process(pid),
                protection.explain_refused_task(::geteuid() == 0));
}

// Timers of a lower class are put off, to be served together.
void ask_for_quick_turns() { ::pthread_set_qos_class_self_np(QOS_CLASS_USER_INTERACTIVE, 0); }

}  // namespace sonde::engines::suspend
