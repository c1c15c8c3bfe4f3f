// Starts the library before main.
#include <cerrno>
#include <cstdlib>

#include "agent/environment.hpp"
#include "agent/thread_creation.hpp"
#include "agent/worker.hpp"
#include "preload/next.hpp"
#include "preload/thread_sanitizer.hpp"

namespace sonde::preload {
namespace {

[[gnu::constructor]] void begin() {
    int saved = errno;
    agent::create_threads_with(next().pthread_create, next().pthread_join);
    bypass_thread_sanitizer();
    std::ignore = std::at_quick_exit([] { agent::worker::hold(agent::Session::Passing::kNo); });
    agent::start_from_environment(true);
    errno = saved;
}

}  // namespace
}  // namespace sonde::preload
