#include <mach/mach.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>

#include "in_process/walking/loader_log.hpp"
#include "lib/core/control.hpp"
#include "lib/core/host/host.hpp"

namespace sonde::lib::host {

std::string name() { return ::getprogname(); }

bool distrusts_environment() noexcept { return ::issetugid() != 0; }

uint64_t private_memory() {
    task_vm_info info{};
    mach_msg_type_number_t count = TASK_VM_INFO_REV0_COUNT;
    ::task_info(mach_task_self(), TASK_VM_INFO, reinterpret_cast<task_info_t>(&info), &count);
    return info.internal;
}

void watch() {
    static constinit bool is_watching = false;
    if (std::exchange(is_watching, true)) return;
    in_process::LoaderLog::listen();
    ::pthread_atfork(nullptr, nullptr, [] {
        in_process::LoaderLog::reset_after_fork();
        reset_in_child();
        restart_in_child();
    });
    // An inserted library starts before the program, so this runs after the program's own.
    std::ignore = std::atexit(finish_at_exit);
}

}  // namespace sonde::lib::host
