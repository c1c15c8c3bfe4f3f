#include <libproc.h>
#include <unistd.h>

#include "os/clock.hpp"
#include "os/environment.hpp"
#include "tracking/mach_images.hpp"
#include "tracking/system.hpp"

namespace sonde::tracking {

std::vector<std::string> candidate_paths(const MappedFile& /*file*/, const std::string& path) {
    return {path};
}

std::vector<MappedFile> scan_mappings(uint32_t pid) {
    // Asking for another's task may show the user a prompt, so only a Debugger does.
    if (pid != own_process_id()) return {};
    constexpr int kTries = 20;
    os::mach::System& system = os::mach::System::real();
    std::vector<MappedFile> files;
    for (int i = 0; i < kTries && (files = scan_task(system, *system.task_of(pid), pid)).empty();
         i++)
        system.wait(-1, kMillisecond);
    return files;
}

std::vector<MappedFile> scan_process(uint32_t pid) { return scan_mappings(pid); }

bool is_on_another_device(const object::Source& /*source*/, const MappedFile& /*file*/) {
    return false;
}

bool maps_file(uint32_t /*pid*/, Address /*start*/, Address /*end*/, std::string_view /*path*/) {
    return true;
}

Bytes read_code(uint32_t /*pid*/, Address /*start*/, std::span<uint8_t> /*buffer*/) { return {}; }

size_t descriptor_limit() { return static_cast<size_t>(::sysconf(_SC_OPEN_MAX)); }

std::string thread_name(uint32_t pid, uint32_t tid) {
    proc_threadinfo thread{};
    if (::proc_pidinfo(static_cast<int>(pid), PROC_PIDTHREADID64INFO, tid, &thread, sizeof thread) >
            0 &&
        thread.pth_name[0] != 0)
        return thread.pth_name;
    auto status = os::process_status(pid);
    return status ? status->name : "";
}

}  // namespace sonde::tracking
