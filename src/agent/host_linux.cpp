#include <cxxabi.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include <cerrno>
#include <csignal>

#include "agent/allocator_check.hpp"
#include "agent/control.hpp"
#include "agent/heap.hpp"
#include "agent/host.hpp"
#include "agent/leak_checker.hpp"
#include "trace/system.hpp"

namespace sonde::agent {

bool has_allocation_functions() noexcept { return check_allocator != nullptr; }

const char* intercept_allocations() {
    if (!has_allocation_functions())
        return "only libsonde-heap stands in front of it. Use that library";
    return has_leak_checker() ? "a sanitizer has taken it over. Use a build without one"
                              : check_allocator();
}

namespace host {
namespace {

namespace local = engines::local;

class WithoutWriteSignals {
public:
    WithoutWriteSignals() noexcept {
        sigset_t pending;
        ::sigpending(&pending);
        for (int signal : {SIGXFSZ, SIGPIPE}) {
            if (::sigismember(&pending, signal) == 0) ::sigaddset(&ours_, signal);
        }
        ::pthread_sigmask(SIG_BLOCK, &ours_, &before_);
    }
    WithoutWriteSignals(const WithoutWriteSignals&) = delete;
    WithoutWriteSignals& operator=(const WithoutWriteSignals&) = delete;
    ~WithoutWriteSignals() {
        for (timespec no_wait{}; ::sigtimedwait(&ours_, nullptr, &no_wait) > 0;) {
        }
        ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
    }

private:
    sigset_t ours_{};
    sigset_t before_{};
};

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
    std::string kept = trace::thread_name(local::own_pid(), local::own_pid());
    std::string_view full = program_invocation_short_name;
    return kept.size() == kKeptByKernel && full.starts_with(kept) ? std::string(full) : kept;
}

bool distrusts_environment() noexcept { return ::getauxval(AT_SECURE) != 0; }

Nanoseconds kernel_time() {
    rusage usage{};
    ::getrusage(RUSAGE_SELF, &usage);
    return usage.ru_stime.tv_sec * kSecond + usage.ru_stime.tv_usec * 1000;
}

uint64_t private_memory() {
    constexpr std::string_view kKey = "\nRssAnon:";
    auto status = read_system_file("/proc/thread-self/status");
    size_t at = status ? status->find(kKey) : std::string::npos;
    if (at == std::string::npos) return 0;
    std::string_view rest = std::string_view(*status).substr(at + kKey.size());
    return parse_number(take_word(rest)).value_or(0) * kKiB;
}

void watch() {
    // Only now that something has been allocated: the allocator's own handlers must run before it.
    static constinit bool is_watching = false;
    if (!std::exchange(is_watching, true)) ::pthread_atfork(nullptr, nullptr, restart_in_child);
}

Uninterrupted::Uninterrupted() noexcept : error_(errno) {
    ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state_);
}

Uninterrupted::~Uninterrupted() {
    ::pthread_setcancelstate(state_, nullptr);
    errno = error_;
}

void without_write_signals(const std::function<void()>& write) {
    WithoutWriteSignals quiet;
    write();
}

}  // namespace host
}  // namespace sonde::agent
