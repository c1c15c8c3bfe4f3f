#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/posix.hpp"

namespace sonde::posix {

int make_pipe(std::array<int, 2>& ends) { return ::pipe2(ends.data(), O_CLOEXEC); }
int make_nameless_file() { return ::memfd_create("sonde", MFD_CLOEXEC); }
int sync_data(int descriptor) { return ::fdatasync(descriptor); }

timespec modified_at(const struct stat& status) { return status.st_mtim; }
timespec changed_at(const struct stat& status) { return status.st_ctim; }

char** environment() { return environ; }
const char* trusted_variable(const char* name) { return ::secure_getenv(name); }

void discard_pending(int signal) {
    sigset_t set{};
    sigaddset(&set, signal);
    for (timespec no_wait{}; ::sigtimedwait(&set, nullptr, &no_wait) > 0;) {
    }
}

}  // namespace sonde::posix
