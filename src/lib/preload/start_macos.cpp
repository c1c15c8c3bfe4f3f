// Starts the library before main, and saves the profile before the process goes without exit.
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "lib/core/environment.hpp"
#include "lib/core/host/interposing_macos.hpp"
#include "lib/core/worker.hpp"

namespace sonde::preload {
namespace {

using Boundary = lib::Session::Boundary;

[[gnu::constructor]] void begin() {
    int saved = errno;
    lib::start_from_environment();
    errno = saved;
}

/// The other forms of exec call it.
int replace_process(const char* path, char* const* arguments, char* const* variables) {
    // Programs search PATH by trying each folder, and every try would end a period.
    bool is_held = ::access(path, F_OK) == 0 && lib::worker::hold(Boundary::kIncidental);
    int result = ::execve(path, arguments, variables);
    int saved = errno;
    if (is_held) lib::worker::release();
    errno = saved;
    return result;
}
SONDE_INTERPOSE(replace_process, execve);

__attribute__((noreturn)) void leave(int status) {
    lib::worker::hold(Boundary::kRegular);
    ::_exit(status);
}
SONDE_INTERPOSE(leave, _exit);
SONDE_INTERPOSE(leave, _Exit);

}  // namespace
}  // namespace sonde::preload
