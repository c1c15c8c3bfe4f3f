// Starts the library before main.
#include <sys/auxv.h>

#include <cerrno>
#include <cstdlib>

#include "agent/control.hpp"
#include "agent/own_thread.hpp"
#include "agent/worker.hpp"
#include "engines/signal/handler.hpp"
#include "preload/environment.hpp"
#include "preload/next.hpp"

namespace sonde::preload {
namespace {

Result<> start_from_environment() {
    std::vector<std::string_view> variables;
    for (char** variable = environ; variable != nullptr && *variable != nullptr; variable++)
        variables.emplace_back(*variable);
    SONDE_ASSIGN(std::optional<agent::Settings> settings, read_environment(variables));
    if (!settings) return {};
    bool serves_command = settings->serves_command;
    if (settings->engine != SONDE_ENGINE_PERF) engines::signal::register_thread();
    Result<> started = agent::start(*std::move(settings));
    // A process that outlives the recording starts its children as if there had been none.
    return serves_command && !started && started.error().code == SONDE_ERROR_OUTPUT ? Result<>()
                                                                                    : started;
}

[[gnu::constructor]] void begin() {
    int saved = errno;
    agent::create_threads_with(next().pthread_create);
    std::ignore = std::at_quick_exit([] { agent::worker::hold(agent::Session::Passing::kNo); });
    try {
        // The environment of a setuid program belongs to someone with fewer rights.
        Result<> started = ::getauxval(AT_SECURE) == 0 ? start_from_environment() : Result<>();
        if (!started) {
            std::string line =
                format("sonde: not profiling {}: {}\n", printable(program_invocation_short_name),
                       printable(started.error().message));
            std::ignore = ::write(STDERR_FILENO, line.data(), line.size());
        }
    } catch (const std::exception&) {
        errno = ENOMEM;
    }
    errno = saved;
}

}  // namespace
}  // namespace sonde::preload
