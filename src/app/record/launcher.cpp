#include "app/record/launcher.hpp"

#include "os/environment.hpp"

namespace sonde::record {

Result<uint32_t> CommandLauncher::prepare(std::span<const std::string> words,
                                          const std::string& library) {
    // First, so that the new process inherits nothing of the one that it replaces.
    command_.reset();
    SONDE_ASSIGN(launch::Command command, launch::Command::prepare(words, library));
    command_.emplace(std::move(command));
    // A container's first process gets all orphans, which would stay zombies.
    if (own_process_id() == 1) adopt_orphans();
    return static_cast<uint32_t>(command_->pid());
}

Nanoseconds CommandLauncher::cpu_time() {
    launch::CpuTimes ended = command_->times();
    Nanoseconds total = ended.user + ended.kernel;
    std::vector<uint32_t> pids = command_->orphans();
    if (!command_->status()) pids.push_back(static_cast<uint32_t>(command_->pid()));
    for (uint32_t pid : pids) {
        launch::CpuTimes live = launch::cpu_times_of(pid);
        total += live.user + live.kernel;
    }
    return total;
}

}  // namespace sonde::record
