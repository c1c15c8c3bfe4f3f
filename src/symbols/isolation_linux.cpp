#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "symbols/isolation.hpp"

namespace sonde::symbols {
namespace {

void close_all_but(std::span<const File* const> files, int result) {
    std::vector<int> open;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
        open.push_back(
            static_cast<int>(parse_number(entry.path().filename().string()).value_or(0)));
    }
    for (int descriptor : open) {
        bool wanted =
            descriptor == result || std::ranges::count(files, descriptor, &File::descriptor) != 0;
        if (descriptor > STDERR_FILENO && !wanted) ::close(descriptor);
    }
}

bool drop_capabilities() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
    if (::syscall(SYS_capget, &header, sets.data()) != 0 ||
        (sets[0].permitted | sets[1].permitted) == 0)
        return true;
    sets = {};
    return ::syscall(SYS_capset, &header, sets.data()) == 0;
}

bool drop_privileges(std::span<const File* const> files) {
    constexpr gid_t kNoGroup = 65534;
    if (::geteuid() != 0) return drop_capabilities();
    for (const File* file : files) {
        auto status = file->status();
        if (!status) return false;
        if (status->owner == 0) continue;
        // As the owner it can still reach the .dwo files. Root of a container may be unable to
        // change users.
        if (::setgroups(0, nullptr) != 0 && errno == EPERM) return drop_capabilities();
        return ::setgid(status->group != 0 ? status->group : kNoGroup) == 0 &&
               ::setuid(status->owner) == 0;
    }
    return true;
}

void set_limits() {
    auto pages = read_system_file("/proc/self/statm");
    std::string_view text = pages ? std::string_view(*pages) : "";
    uint64_t in_use =
        parse_number(take_word(text)).value_or(0) * static_cast<uint64_t>(::getpagesize());
    rlimit memory{};
    ::getrlimit(RLIMIT_AS, &memory);
    memory.rlim_cur = memory.rlim_max =
        std::min(memory.rlim_cur, in_use + IsolatedJob::kMemoryLimit);
    ::setrlimit(RLIMIT_AS, &memory);
    rlimit no_core{};
    ::setrlimit(RLIMIT_CORE, &no_core);

    sigset_t alarm{};
    ::sigaddset(&alarm, SIGALRM);
    ::sigprocmask(SIG_UNBLOCK, &alarm, nullptr);
    std::ignore = std::signal(SIGALRM, SIG_DFL);
    ::alarm(IsolatedJob::kTimeLimitSeconds);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

[[noreturn]] void run_child(std::span<const File* const> files, const std::function<Buffer()>& work,
                            File& result) {
    bool succeeded = false;
    try {
        close_all_but(files, result.descriptor());
        if (drop_privileges(files)) {
            set_limits();
            succeeded = static_cast<bool>(result.write(work()));
        }
    } catch (const std::exception&) {
        succeeded = false;
    }
    ::_exit(succeeded ? 0 : 1);
}

}  // namespace

Result<IsolatedJob> IsolatedJob::start(std::span<const File* const> files,
                                       const std::function<Buffer()>& work) {
    SONDE_ASSIGN(auto pipe, make_pipe());
    // Whoever started us may have left it ignored, which would discard the child's status.
    std::ignore = std::signal(SIGCHLD, SIG_DFL);
    pid_t pid = ::fork();
    if (pid < 0) return system_error("cannot start a process", errno);
    if (pid == 0) run_child(files, work, pipe.second);
    return IsolatedJob(pid, std::move(pipe.first));
}

IsolatedJob::~IsolatedJob() {
    if (pid_ == 0) return;
    ::kill(pid_, SIGKILL);
    reap();
}

int IsolatedJob::reap() {
    int status = 0;
    while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    pid_ = 0;
    return status;
}

Result<Buffer> IsolatedJob::finish(const std::function<void()>& waiting) {
    constexpr int kTickMilliseconds = 200;
    for (pollfd ready{result_.descriptor(), POLLIN, 0}; ::poll(&ready, 1, kTickMilliseconds) == 0;)
        waiting();
    SONDE_ASSIGN(Buffer bytes, read_up_to(result_, kGiB));
    result_ = {};
    int status = reap();
    if (status == 0) return bytes;
    if (!WIFSIGNALED(status))
        return fail("its reader ran out of memory or could not drop privileges");
    if (WTERMSIG(status) == SIGALRM) return fail("reading it took over {} s", kTimeLimitSeconds);
    return fail("its reader crashed ({})", ::strsignal(WTERMSIG(status)));
}

}  // namespace sonde::symbols
