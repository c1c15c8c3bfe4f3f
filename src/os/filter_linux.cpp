#include <sys/prctl.h>
#include <unistd.h>

#include <sys/wait.h>

#include "os/files/file.hpp"
#include "os/filter.hpp"

namespace sonde {

bool survives_filter(const std::function<bool()>& probe) {
    if (::prctl(PR_GET_SECCOMP, 0, 0, 0, 0) <= 0) return probe();
    // Through a pipe, as the child's status is lost where SIGCHLD is ignored.
    auto pipe = make_pipe();
    pid_t child = pipe ? ::fork() : -1;
    if (child < 0) return false;
    if (child == 0) {
        ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
        ::_exit(probe() && pipe->second.write(as_bytes("y")) ? 0 : 1);
    }
    pipe->second = {};
    auto answer = read_up_to(pipe->first, 1);
    ::waitpid(child, nullptr, 0);
    return answer && !answer->empty();
}

}  // namespace sonde
