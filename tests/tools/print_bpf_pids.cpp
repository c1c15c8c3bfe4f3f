// Runs a command under the BPF programs alone, and prints the pids of the records that they pass
// on, each with the 16 MiB regions in which it was running. Sonde itself would drop the records of
// a process that it does not follow, and hide them. Usage: print_bpf_pids COMMAND [ARGUMENT]...
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <set>

#include "engines/bpf/programs.hpp"

int main(int /*argc*/, char** argv) {
    using namespace sonde::engines;
    auto programs = bpf::Programs::load({.records_waits = true});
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
    for (bool is_over = false; !is_over; ::usleep(10'000)) {
        is_over = ::waitpid(command, &status, WNOHANG) != 0;
        for (bpf::Ring& ring = programs->ring(); !ring.peek().empty(); ring.pop()) {
            const auto& sample = *reinterpret_cast<const bpf::Sample*>(ring.peek().data());
            bool has_registers =
                (sample.head.flags & (bpf::kHasUserPart | bpf::kNoRoom)) == bpf::kHasUserPart;
            seen.emplace(sample.head.pid,
                         has_registers ? sample.registers[bpf::kInstructionPointer] >> 24 : 0);
        }
    }
    for (auto [pid, region] : seen) std::printf("passed %u %lx\n", pid, region);
    return 0;
}
