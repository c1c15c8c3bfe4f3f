#include <crt_externs.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>

#include "os/posix.hpp"

namespace sonde::posix {

int make_pipe(std::array<int, 2>& ends) {
    if (::pipe(ends.data()) != 0) return -1;
    for (int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
    return 0;
}

int make_nameless_file() {
    const char* folder = trusted_variable("TMPDIR");
    std::string path = std::string(folder != nullptr ? folder : "/tmp") + "/sonde-XXXXXX";
    int descriptor = ::mkostemp(path.data(), O_CLOEXEC);
    if (descriptor >= 0) ::unlink(path.c_str());
    return descriptor;
}

int sync_data(int descriptor) { return ::fsync(descriptor); }

timespec modified_at(const struct stat& status) { return status.st_mtimespec; }
timespec changed_at(const struct stat& status) { return status.st_ctimespec; }

char** environment() { return *::_NSGetEnviron(); }

const char* trusted_variable(const char* name) {
    return ::issetugid() == 0 ? std::getenv(name) : nullptr;
}

void discard_pending(int signal) {
    sigset_t set = 0;
    if (::sigpending(&set) != 0 || sigismember(&set, signal) == 0) return;
    set = 0;
    sigaddset(&set, signal);
    ::sigwait(&set, &signal);
}

}  // namespace sonde::posix
