#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "app/launch/helper.hpp"
#include "os/posix.hpp"
#include "os/process/tasks.hpp"

namespace sonde::launch {

Helper::Helper(const std::function<void(int socket)>& work, std::vector<int> kept) {
    // The helper would join the command's pid namespace, which then could not end before the
    // helper.
    if (os::has_unshared_pids()) return;
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    socket_ = Handle(ends[0]);
    Handle theirs(ends[1]);
    pid_t pid = ::fork();
    if (pid == 0) {
        sigset_t all{};
        ::sigfillset(&all);
        ::sigprocmask(SIG_SETMASK, &all, nullptr);
        kept.push_back(theirs.get());
        posix::close_all_but(std::move(kept));
        // An exception must not return into Sonde's own work.
        [&]() noexcept { work(theirs.get()); }();
        ::_exit(0);
    }
    if (pid < 0) return;
    pid_ = pid;
    os::own_workers().insert(static_cast<uint32_t>(pid));
}

Helper::~Helper() {
    if (pid_ == 0) return;
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
    os::own_workers().erase(static_cast<uint32_t>(pid_));
}

void rename_helper(const char* name, std::span<const std::string> last_words) {
    ::prctl(PR_SET_NAME, name);
    // This hides the helper's executable from `pidof`, unless root asks.
    ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    auto line = read_system_file("/proc/self/cmdline");
    // The dynamic loader's own words come first, if it was run as a program.
    size_t skipped = line ? line->find(program_invocation_name) : std::string::npos;
    if (skipped == std::string::npos) return;
    size_t available = line->size();
    for (const std::string& word : last_words) available -= std::min(available, word.size() + 1);
    if (available <= std::string_view(name).size()) return;
    char* start = program_invocation_name - skipped;
    std::fill_n(start, available, '\0');
    std::ranges::copy(std::string_view(name), start);
}

}  // namespace sonde::launch
