#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "os/cgroup/cgroup.hpp"

namespace sonde::os {

Result<Handle> open_cgroup(const std::string& folder) {
    Handle handle(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct statfs system{};
    if (!handle || ::fstatfs(handle.get(), &system) != 0)
        return system_error("cannot open the cgroup " + folder, errno);
    if (system.f_type != CGROUP2_SUPER_MAGIC && system.f_type != CGROUP_SUPER_MAGIC)
        return fail("{} is not a cgroup. Give a folder under /sys/fs/cgroup", folder);
    return handle;
}

Result<std::vector<uint32_t>> processes_in_cgroup(const std::string& folder) {
    namespace fs = std::filesystem;
    SONDE_ASSIGN(std::string text, read_system_file(folder + "/cgroup.procs"));
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder, error); !error && entry != fs::end(entry);
         entry.increment(error)) {
        if (entry.depth() == 0 || entry->path().filename() != "cgroup.procs") continue;
        if (auto more = read_system_file(entry->path())) text += *more;
    }
    std::vector<uint32_t> pids;
    std::string_view rest = text;
    while (auto pid = parse_number(take_word(rest))) {
        if (*pid != 0 && *pid != static_cast<uint64_t>(::getpid()))
            pids.push_back(static_cast<uint32_t>(*pid));
    }
    std::ranges::sort(pids);
    pids.erase(std::ranges::unique(pids).begin(), pids.end());
    return pids;
}

}  // namespace sonde::os
