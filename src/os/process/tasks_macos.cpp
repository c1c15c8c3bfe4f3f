#include <libproc.h>
#include <mach/mach_time.h>
#include <sys/proc.h>
#include <sys/sysctl.h>

#include <algorithm>

#include "base/byte_reader.hpp"
#include "base/text.hpp"
#include "os/environment.hpp"
#include "os/process/mach.hpp"

namespace sonde::os {

std::optional<TaskStatus> process_status(uint32_t pid) {
    // Unlike libproc, this tells of other users' processes and of those that have exited.
    std::array<int, 4> name{CTL_KERN, KERN_PROC, KERN_PROC_PID, static_cast<int>(pid)};
    kinfo_proc listed{};
    size_t size = sizeof listed;
    if (::sysctl(name.data(), name.size(), &listed, &size, nullptr, 0) != 0 || size == 0)
        return std::nullopt;
    const extern_proc& process = listed.kp_proc;
    bool is_dead = process.p_stat == SZOMB;
    TaskStatus status{.name = process.p_comm,
                      .state = is_dead ? TaskStatus::State::kDead : TaskStatus::State::kRunning,
                      .parent = static_cast<uint32_t>(listed.kp_eproc.e_ppid),
                      .born = process.p_starttime.tv_sec * kSecond +
                              Nanoseconds{process.p_starttime.tv_usec} * 1000,
                      .mapped_size = is_dead ? 0U : 1U};
    proc_taskallinfo all{};
    if (::proc_pidinfo(static_cast<int>(pid), PROC_PIDTASKALLINFO, 0, &all, sizeof all) <= 0)
        return status;
    if (all.pbsd.pbi_name[0] != 0) status.name = all.pbsd.pbi_name;
    mach_timebase_info_data_t tick{};
    ::mach_timebase_info(&tick);
    status.user = static_cast<Nanoseconds>(all.ptinfo.pti_total_user * tick.numer / tick.denom);
    status.kernel = static_cast<Nanoseconds>(all.ptinfo.pti_total_system * tick.numer / tick.denom);
    return status;
}

std::vector<uint32_t> threads_of(uint32_t pid) {
    mach::System& system = mach::System::real();
    std::vector<uint32_t> tids;
    // As for `scan_mappings`.
    if (pid != own_process_id()) return tids;
    for (mach::Port thread : system.threads_of(*system.task_of(pid))) {
        if (uint32_t tid = system.id_of(thread); tid != 0) tids.push_back(tid);
        system.release(thread);
    }
    std::ranges::sort(tids);
    return tids;
}

std::vector<uint32_t> children_of(uint32_t pid) {
    // Given no buffer, the call returns how many processes the system has.
    int most = ::proc_listchildpids(static_cast<pid_t>(pid), nullptr, 0);
    std::vector<uint32_t> children(static_cast<size_t>(std::max(most, 1)));
    int count = ::proc_listchildpids(static_cast<pid_t>(pid), children.data(),
                                     static_cast<int>(children.size() * sizeof(pid_t)));
    children.resize(static_cast<size_t>(std::max(count, 0)));
    std::ranges::sort(children);
    return children;
}

std::vector<std::string> arguments_of(uint32_t pid) {
    std::array<int, 3> name{CTL_KERN, KERN_PROCARGS2, static_cast<int>(pid)};
    Buffer buffer(kMiB);
    size_t size = buffer.size();
    if (::sysctl(name.data(), name.size(), buffer.data(), &size, nullptr, 0) != 0) return {};
    // Their count, the program's path, some NULs, and then they.
    ByteReader reader(Bytes(buffer).first(size));
    auto count = reader.read<uint32_t>();
    std::string_view rest = as_text(reader.take(reader.remaining()));
    take_until(rest, '\0');
    rest.remove_prefix(std::min(rest.find_first_not_of('\0'), rest.size()));
    std::vector<std::string> words;
    while (words.size() < count && !rest.empty()) words.emplace_back(take_until(rest, '\0'));
    return words;
}

}  // namespace sonde::os
