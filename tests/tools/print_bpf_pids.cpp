// Runs a command under the BPF programs alone, and prints the pids of the records that they pass
// on, each with the 16 MiB regions in which it was running. Sonde itself would drop the records of
// a process that it does not follow, and hide them. Usage: print_bpf_pids COMMAND [ARGUMENT]...
// With the variable CGROUP, it records the cgroup in that folder instead.
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>

#include "engines/bpf/programs.hpp"

int main(int /*argc*/, char** argv) {
    using namespace sonde::engines;
    const char* folder = std::getenv("CGROUP");
    int cgroup = folder != nullptr ? ::open(folder, O_RDONLY) : -1;
    auto programs =
        bpf::Programs::load({.samples_all = cgroup >= 0, .cgroup = cgroup, .records_waits = true});
    if (!programs) {
        std::puts(programs.error().message.c_str());
        return 1;
    }
    pid_t command = ::fork();
    if (command == 0) {
        if (std::raise(SIGSTOP) == 0) ::execvp(argv[1], argv + 1);
        ::_exit(1);
    }
    int status = 0;
    ::waitpid(command, &status, WUNTRACED);
    programs->follow(static_cast<uint32_t>(command));
    programs->enable();
    ::kill(command, SIGCONT);
    std::set<std::pair<uint32_t, uint64_t>> seen;
    std::set<std::string> wakers;
    bool has_switches = false;
    for (bool is_over = false; !is_over; ::usleep(10'000)) {
        is_over = ::waitpid(command, &status, WNOHANG) != 0;
        for (bpf::Ring& ring = programs->ring(); !ring.peek().empty(); ring.pop()) {
            const auto& sample = *reinterpret_cast<const bpf::Sample*>(ring.peek().data());
            if ((sample.head.flags & bpf::kOfWakeUp) != 0) {
                const auto& wake_up = *reinterpret_cast<const bpf::WakeUpRecord*>(&sample);
                if (wake_up.waker_pid != 0) seen.emplace(wake_up.waker_pid, 0);
                wakers.insert(wake_up.waker_pid != 0       ? "target"
                              : wake_up.is_by_program != 0 ? "stranger"
                                                           : "nobody");
            }
            if ((sample.head.flags & bpf::kOfSwitch) != 0) {
                const auto& change = *reinterpret_cast<const bpf::SwitchRecord*>(&sample);
                for (auto [pid, tid] : {std::pair{change.head.pid, change.head.tid},
                                        {change.next_pid, change.next_tid}}) {
                    if (pid != 0 || tid != 0) seen.emplace(pid, 0);
                }
                has_switches = true;
                continue;
            }
            bool has_registers =
                (sample.head.flags & (bpf::kHasUserPart | bpf::kNoRoom)) == bpf::kHasUserPart;
            seen.emplace(sample.head.pid,
                         has_registers ? sample.registers[bpf::kInstructionPointer] >> 24 : 0);
        }
    }
    for (auto [pid, region] : seen) std::printf("passed %u %lx\n", pid, region);
    for (const std::string& waker : wakers) std::printf("woken by %s\n", waker.c_str());
    if (has_switches) std::puts("context switches");
    return 0;
}
