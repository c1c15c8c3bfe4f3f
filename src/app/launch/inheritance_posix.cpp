#include "app/launch/inheritance_posix.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#if defined(__linux__)
#include <sys/prctl.h>
#endif
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "os/files/file.hpp"

namespace sonde::launch {
namespace {

bool is_pipe_or_socket(int descriptor) {
    struct stat status{};
    return ::fstat(descriptor, &status) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

bool leads_to(const std::string& path, int descriptor) {
    struct stat named{};
    struct stat open{};
    return ::stat(path.c_str(), &named) == 0 && ::fstat(descriptor, &open) == 0 &&
           named.st_dev == open.st_dev && named.st_ino == open.st_ino;
}

class Inheritance {
public:
    static const Inheritance& first() {
        static const Inheritance kFirst;
        return kFirst;
    }
    bool is_in_pipeline() const { return is_in_pipeline_; }
    void restore() const {
        for (size_t i = 0; i < kSignals.size(); i++)
            ::sigaction(kSignals[i], &actions_[i], nullptr);
        ::setrlimit(RLIMIT_NOFILE, &descriptors_);
#if defined(__linux__)
        // With SCHED_RESET_ON_FORK, the fork has reset the priority that the command should
        // inherit.
        if (policy_ >= 0 && (policy_ & SCHED_RESET_ON_FORK) != 0) {
            ::sched_setscheduler(0, policy_, &priority_);
            ::setpriority(PRIO_PROCESS, 0, nice_);
        }
        ::prctl(PR_SET_TIMERSLACK, timer_slack_, 0, 0, 0);
#endif
        ::sigprocmask(SIG_SETMASK, &mask_, nullptr);
    }

private:
    Inheritance() {
        for (size_t i = 0; i < kSignals.size(); i++)
            ::sigaction(kSignals[i], nullptr, &actions_[i]);
        ::getrlimit(RLIMIT_NOFILE, &descriptors_);
        ::sigprocmask(SIG_SETMASK, nullptr, &mask_);
#if defined(__linux__)
        ::sched_getparam(0, &priority_);
#endif
    }

    /// The signals whose dispositions Sonde changes.
    static constexpr std::array kSignals{SIGCHLD, SIGPIPE, SIGXFSZ, SIGQUIT};
    std::array<struct sigaction, kSignals.size()> actions_{};
    rlimit descriptors_{};
#if defined(__linux__)
    long timer_slack_ = ::prctl(PR_GET_TIMERSLACK, 0, 0, 0, 0);
    int policy_ = ::sched_getscheduler(0);
    int nice_ = ::getpriority(PRIO_PROCESS, 0);
    sched_param priority_{};
#endif
    sigset_t mask_{};
    bool is_in_pipeline_ = is_pipe_or_socket(STDIN_FILENO) || is_pipe_or_socket(STDOUT_FILENO);
};

std::vector<const char*> withheld_variables;
std::vector<int> lent_descriptors;
bool is_forking_command = false;

}  // namespace

void reserve_standard_streams() {
    for (int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        // open returns the lowest free number. /dev/null is opened in the wrong direction, so that
        // any use of the stream still fails.
        if (::fcntl(stream, F_GETFD) < 0)
            ::open("/dev/null", (stream == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
    }
}

void remember_inheritance() { Inheritance::first(); }

bool was_started_in_pipeline() { return Inheritance::first().is_in_pipeline(); }

void withhold_variable(const char* name) {
    withheld_variables.push_back(name);
    // The command can read Sonde's initial environment in /proc, so copy the value to the heap and
    // erase the original.
    char* original = ::getenv(name);
    if (original != nullptr && ::setenv(name, original, 1) == 0 && ::getenv(name) != original)
        std::fill_n(original, std::string_view(original).size(), '\0');
}

void unset_withheld_variables() {
    for (const char* name : withheld_variables) ::unsetenv(name);
}

void restore_inheritance() {
    unset_withheld_variables();
    Inheritance::first().restore();
}

void raise_descriptor_limit() {
    rlimit limit{};
    if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    // Root may go up to the system's limit, which is this by default.
    constexpr rlimit kMost{1 << 20, 1 << 20};
    if (limit.rlim_max < kMost.rlim_max && ::setrlimit(RLIMIT_NOFILE, &kMost) == 0) return;
    limit.rlim_cur = limit.rlim_max;
    if (::setrlimit(RLIMIT_NOFILE, &limit) == 0) return;
    // macOS claims to have no limit, and refuses more than this.
    limit.rlim_cur = 10240;
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

void lend_descriptors(const std::vector<std::string>& own_paths) {
    remember_inheritance();
    auto names = list_folder("/dev/fd");
    for (const std::string& name : names ? *names : std::vector<std::string>{"0", "1"}) {
        auto descriptor = static_cast<int>(parse_number(name).value_or(STDERR_FILENO));
        auto leads_here = [&](const std::string& path) { return leads_to(path, descriptor); };
        // Sonde opens its own files with close-on-exec, so the others are inherited.
        if (descriptor != STDERR_FILENO && ::fcntl(descriptor, F_GETFD) == 0 &&
            std::ranges::none_of(own_paths, leads_here))
            lent_descriptors.push_back(descriptor);
    }
    ::pthread_atfork(nullptr, nullptr, [] {
        if (!is_forking_command) close_lent_descriptors();
    });
}

void close_lent_descriptors() {
    for (int descriptor : lent_descriptors) {
        Handle null(descriptor < STDERR_FILENO ? ::open("/dev/null", O_RDWR | O_CLOEXEC) : -1);
        if (null) ::dup2(null.get(), descriptor);
        if (descriptor > STDERR_FILENO) ::close(descriptor);
    }
    lent_descriptors.clear();
}

pid_t fork_command() {
    is_forking_command = true;
    pid_t pid = ::fork();
    is_forking_command = false;
    return pid;
}

}  // namespace sonde::launch
