#include "lib/core/control.hpp"
#include "lib/core/environment.hpp"
#include "lib/core/host/host.hpp"
#include "os/environment.hpp"

namespace sonde::lib {
namespace {

constinit bool has_read_output = false;

/// Returns what the user should be told, if anything.
std::string try_to_start() {
    auto refusal = [](const Error& error) {
        return format("not profiling {}: {}", host::name(), error.message);
    };
    std::vector<std::string> variables = environment_variables();
    auto read = read_environment(std::vector<std::string_view>(variables.begin(), variables.end()));
    if (!read || !*read) return read ? "" : refusal(read.error());
    Settings settings = **std::move(read);
    // Its samples would show Valgrind, and its threads would show in Valgrind's report.
    if (host::runs_under_valgrind()) return refusal(fail("it runs under Valgrind"));
    has_read_output = true;
    if (Result<> started = start(settings); !started) {
        // A process that outlives the recording starts its children as if there had been none.
        bool is_late = settings.serves_command && started.error().code == SONDE_ERROR_OUTPUT;
        return is_late ? "" : refusal(started.error());
    }
    // Under `sonde record`, the summary shows the warning.
    if (settings.serves_command || settings.warning.empty()) return {};
    return format("{}: {}", host::name(), settings.warning);
}

}  // namespace

bool is_started_by_environment() noexcept { return has_read_output; }

void start_from_environment() noexcept {
    if (host::distrusts_environment()) return;
    heap::Ignoring own;
    try {
        if (std::string news = try_to_start(); !news.empty()) {
            if (auto stream = File::standard_error())
                std::ignore = stream->write(as_bytes(format("sonde: {}\n", printable(news))));
        }
    } catch (const std::exception&) {
        return;
    }
}

}  // namespace sonde::lib
