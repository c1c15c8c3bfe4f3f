#include <cxxabi.h>
#include <pthread.h>
#include <sys/auxv.h>

#include <cerrno>

#include "lib/core/control.hpp"
#include "lib/core/heap.hpp"
#include "lib/core/host/allocator_check.hpp"
#include "lib/core/host/host.hpp"
#include "lib/core/host/leak_checker.hpp"
#include "lib/core/host/memory_size_linux.hpp"
#include "tracking/system.hpp"

namespace sonde::lib {

bool has_allocation_functions() noexcept { return check_allocator != nullptr; }

const char* intercept_allocations() {
    if (!has_allocation_functions())
        return "only libsonde-heap stands in front of it. Use that library";
    return has_leak_checker() ? "a sanitizer has taken it over. Use a build without one"
                              : check_allocator();
}

namespace host {
namespace {

[[gnu::constructor(101)]] void watch_forks() { ::pthread_atfork(nullptr, nullptr, reset_in_child); }

/// After the host's own destructors and exit handlers, so that those are sampled too.
[[gnu::destructor(101)]] void watch_exit() {
    auto finish = [](void* /*unused*/) { finish_at_exit(); };
    // What other libraries' destructors free is no leak. A handler that is added now runs after
    // them. Only a library that is never unloaded may leave one behind.
    if (!has_allocation_functions() || abi::__cxa_atexit(finish, nullptr, nullptr) != 0)
        finish_at_exit();
}

}  // namespace

std::string name() {
    constexpr size_t kKeptByKernel = 15;
    std::string kept = tracking::thread_name(in_process::own_pid(), in_process::own_pid());
    std::string_view full = program_invocation_short_name;
    return kept.size() == kKeptByKernel && full.starts_with(kept) ? std::string(full) : kept;
}

bool distrusts_environment() noexcept { return ::getauxval(AT_SECURE) != 0; }

uint64_t private_memory() { return memory_size("RssAnon"); }

void watch() {
    // Register only after a first allocation, so that the allocator's own fork handlers run before
    // ours.
    static constinit bool is_watching = false;
    if (!std::exchange(is_watching, true)) ::pthread_atfork(nullptr, nullptr, restart_in_child);
}

}  // namespace host
}  // namespace sonde::lib
