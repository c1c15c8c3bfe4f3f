#include "app/launch/command.hpp"

#include <algorithm>

#include "os/environment.hpp"
#include "os/process/tasks.hpp"

namespace sonde::launch {

bool settle_command(std::vector<std::string>& words) {
    auto program = std::ranges::find_if_not(words, is_assignment);
    if (program != words.end() && *program == "--") words.erase(program);
    return !std::ranges::all_of(words, is_assignment);
}

CpuTimes cpu_times_of(uint32_t pid) {
    auto status = os::process_status(pid);
    return status ? CpuTimes{status->user + status->children_user,
                             status->kernel + status->children_kernel}
                  : CpuTimes{};
}

}  // namespace sonde::launch
