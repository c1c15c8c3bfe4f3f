#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "os/posix.hpp"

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

void close_all_but(std::vector<int> kept) {
    auto close_between = [](int first, int end) {
        if (first >= end || ::syscall(SYS_close_range, first, end - 1, 0) == 0) return;
        for (long last = std::min<long>(end, ::sysconf(_SC_OPEN_MAX)); first < last; first++)
            ::close(first);
    };
    std::ranges::sort(kept);
    int next = 0;
    for (int descriptor : kept) close_between(std::exchange(next, descriptor + 1), descriptor);
    close_between(next, INT_MAX);
}

}  // namespace sonde::posix
