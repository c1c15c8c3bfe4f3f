#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>

#include "agent/control.hpp"
#include "agent/environment.hpp"
#include "engines/signal/handler.hpp"

namespace sonde::agent {
namespace {

/// Returns what the user should be told, if anything.
std::string try_to_start(bool threads_register) {
    auto refusal = [](const Error& error) {
        return format("not profiling {}: {}", program_invocation_short_name, error.message);
    };
    std::vector<std::string_view> variables;
    for (char** variable = environ; variable != nullptr && *variable != nullptr; variable++)
        variables.emplace_back(*variable);
    auto read = read_environment(variables);
    if (!read || !*read) return read ? "" : refusal(read.error());
    Settings settings = **std::move(read);
    settings.threads_register = threads_register;
    if (settings.samples_cpu && settings.engine != SONDE_ENGINE_PERF)
        engines::signal::register_thread();
    if (Result<> started = start(settings); !started) {
        // A process that outlives the recording starts its children as if there had been none.
        bool is_late = settings.serves_command && started.error().code == SONDE_ERROR_OUTPUT;
        return is_late ? "" : refusal(started.error());
    }
    // The command's summary has it.
    if (settings.serves_command || settings.warning.empty()) return {};
    return format("{}: {}", program_invocation_short_name, settings.warning);
}

}  // namespace

void start_from_environment(bool threads_register) noexcept {
    // The environment of a setuid program belongs to someone with fewer rights.
    if (::getauxval(AT_SECURE) != 0) return;
    engines::heap::Ignoring own;
    try {
        if (std::string news = try_to_start(threads_register); !news.empty()) {
            std::string line = format("sonde: {}\n", printable(news));
            std::ignore = ::write(STDERR_FILENO, line.data(), line.size());
        }
    } catch (const std::exception&) {
        return;
    }
}

}  // namespace sonde::agent
