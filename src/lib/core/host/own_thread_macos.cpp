#include "lib/core/host/own_thread.hpp"
#include "lib/core/host/thread_creation.hpp"

namespace sonde::lib {

void name_own_thread(const char* name) noexcept { ::pthread_setname_np(name); }

// macOS cannot give a thread its own descriptors. See posix::keep_from_host.
Result<> run_isolated(const std::function<void()>& body) {
    body();
    return {};
}

bool has_host_exited() { return in_process::host_threads().empty(); }

void end_as_host_did() {}

// Rights belong to the whole process.
void follow_host_rights() {}
void give_up_rights() noexcept {}

}  // namespace sonde::lib
