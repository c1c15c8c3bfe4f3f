#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "os/environment.hpp"
#include "os/files/file.hpp"
#include "os/posix.hpp"
#include "os/random.hpp"

namespace sonde {
namespace {

bool is_environment_trusted = false;

}  // namespace

void wait_until_ready(int descriptor, Nanoseconds timeout) {
    pollfd ready{descriptor, POLLIN, 0};
    ::poll(&ready, 1,
           static_cast<int>((std::max<Nanoseconds>(timeout, 0) + kMillisecond - 1) / kMillisecond));
}

uint32_t own_process_id() noexcept { return static_cast<uint32_t>(::getpid()); }

void trust_environment() { is_environment_trusted = true; }

std::string environment_variable(const char* name) {
    const char* value = is_environment_trusted ? std::getenv(name) : posix::trusted_variable(name);
    return value != nullptr ? value : "";
}

std::vector<std::string> environment_variables() {
    std::vector<std::string> variables;
    for (char** variable = posix::environment(); variable != nullptr && *variable != nullptr;
         variable++)
        variables.emplace_back(*variable);
    return variables;
}

Result<std::string> random_name(size_t bytes) {
    Buffer buffer(bytes);
    if (::getentropy(buffer.data(), buffer.size()) != 0)
        return system_error("cannot get random bytes", errno);
    return to_hex(buffer);
}

std::string host_name() {
    std::array<char, 256> name{};
    ::gethostname(name.data(), name.size() - 1);
    return name.data();
}

uint32_t cpu_count() {
    return static_cast<uint32_t>(std::max(::sysconf(_SC_NPROCESSORS_ONLN), 1L));
}

}  // namespace sonde
