#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "app/record/output/background.hpp"
#include "in_process/state/process.hpp"
#include "os/files/file.hpp"
#include "os/process/tasks.hpp"

namespace sonde::record {
namespace {

using StopFlag = std::atomic<bool>;

Nanoseconds ended_work_time = 0;

}  // namespace

struct Background::State {
    pid_t pid = 0;
    /// The child writes its result into this pipe, whose closing also shows that the child has
    /// exited.
    File lifeline;
    std::shared_ptr<StopFlag> is_asked_to_stop;
};

Result<Background> Background::compute(const Computation& work) {
    void* page = ::mmap(nullptr, sizeof(StopFlag), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return system_error("cannot start a process", errno);
    std::shared_ptr<StopFlag> flag(new (page) StopFlag(false),
                                   [](StopFlag* shared) { ::munmap(shared, sizeof *shared); });
    SONDE_ASSIGN(auto pipe, make_pipe());
    pid_t parent = ::getpid();
    pid_t pid = ::fork();
    if (pid < 0) return system_error("cannot start a process", errno);
    if (pid == 0) {
        // Die with the parent. The next recorder finds the unfinished work on the disk.
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        int status = 0;
        try {
            if (::getppid() == parent)
                std::ignore = pipe.second.write(as_bytes(work([&] { return !*flag; })));
        } catch (const std::exception&) {
            status = 1;
        }
        ::_exit(status);
    }
    os::own_workers().insert(static_cast<uint32_t>(pid));
    Background background;
    background.state_ = std::make_shared<State>(State{pid, std::move(pipe.first), std::move(flag)});
    return background;
}

bool Background::is_done() {
    pollfd ended{state_->lifeline.descriptor(), POLLIN, 0};
    return ::poll(&ended, 1, 0) > 0;
}

Result<std::string> Background::finish() {
    std::shared_ptr<State> state = std::move(state_);
    *state->is_asked_to_stop = true;
    Result<Buffer> result = read_up_to(state->lifeline, kGiB);
    int status = 0;
    rusage usage{};
    while (::wait4(state->pid, &status, 0, &usage) < 0 && errno == EINTR) {
    }
    os::own_workers().erase(static_cast<uint32_t>(state->pid));
    for (timeval time : {usage.ru_utime, usage.ru_stime})
        ended_work_time += time.tv_sec * kSecond + Nanoseconds{time.tv_usec} * 1000;
    if (WIFSIGNALED(status))
        return fail("its process was ended ({})", ::strsignal(WTERMSIG(status)));
    if (status != 0) return fail("out of memory");
    if (!result) return result.error();
    return std::string(as_text(*result));
}

Nanoseconds Background::total_cpu_time() {
    Nanoseconds total = in_process::process_cpu_time() + ended_work_time;
    for (uint32_t pid : os::own_workers()) {
        clockid_t clock = 0;
        timespec time{};
        if (::clock_getcpuclockid(static_cast<pid_t>(pid), &clock) == 0 &&
            ::clock_gettime(clock, &time) == 0)
            total += time.tv_sec * kSecond + time.tv_nsec;
    }
    return total;
}

}  // namespace sonde::record
