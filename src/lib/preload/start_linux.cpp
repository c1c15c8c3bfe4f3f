// Starts the library before main.
#include <dlfcn.h>

#include <cerrno>

#include "lib/core/control.hpp"
#include "lib/core/environment.hpp"
#include "lib/interposers/functions.hpp"
#include "lib/interposers/thread_sanitizer.hpp"
#include "lib/interposers/threads.hpp"
#include "lib/preload/runtimes_linux.hpp"
#include "os/environment.hpp"

namespace sonde::preload {
namespace {

[[gnu::constructor]] void begin() {
    int saved = errno;
    interposers::begin_interposing(
        reinterpret_cast<decltype(&pthread_join)>(::dlsym(RTLD_NEXT, "pthread_join")));
    interposers::bypass_thread_sanitizer();
    lib::host::is_interposed = true;
    show_runtimes();
    lib::start_from_environment();
    // A program that links this library may start the profiler at any time.
    if (environment_variable("LD_PRELOAD").find("libsonde") == std::string::npos)
        interposers::register_all_threads();
    errno = saved;
}

}  // namespace
}  // namespace sonde::preload

/// ASan refuses to run unless its library comes first, in case another library's malloc takes
/// precedence. Our functions forward to ASan's, so the check is turned off.
// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
    return "verify_asan_link_order=0";
}
