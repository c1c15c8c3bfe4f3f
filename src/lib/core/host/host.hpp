#pragma once

#include <functional>
#include <string>

#include "base/units.hpp"
#include "os/environment.hpp"

/// The program that the library is in, as far as it depends on the system.
namespace sonde::lib::host {

/// The program's name, without its arguments, which may hold secrets that a profile would carry off
/// the machine.
std::string name();
/// Whether the host's environment belongs to someone with fewer rights, as a setuid program's does.
bool distrusts_environment() noexcept;
inline bool runs_under_valgrind() {
    return environment_variable("LD_PRELOAD").find("/vgpreload_core-") != std::string::npos;
}
Nanoseconds kernel_time();
/// The host's resident memory that belongs to no file; 0 if that is not known.
uint64_t private_memory();

/// Whether all the host's calls that start threads or install seccomp filters pass through the
/// library. A constructor sets it.
inline constinit bool is_interposed = false;
/// Whether the host's ThreadSanitizer intercepts the library's calls, and would fail on those from
/// a signal handler.
inline constinit bool intercepts_our_calls = false;

/// Has the host's exit and forks reach the functions at the end of control.hpp. Each start calls
/// it.
void watch();

/// While one exists, the calling thread cannot be cancelled. Its last error is restored afterwards.
class Uninterrupted {
public:
    Uninterrupted() noexcept;
    Uninterrupted(const Uninterrupted&) = delete;
    Uninterrupted& operator=(const Uninterrupted&) = delete;
    ~Uninterrupted();

private:
    int error_ = 0;
    int state_ = 0;
};

/// While `write` runs, a write past the file size limit or into a closed pipe is an error, not a
/// signal that kills the host.
void without_write_signals(const std::function<void()>& write);

}  // namespace sonde::lib::host
