#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>

#include "in_process/state/own_threads.hpp"
#include "lib/push/sandbox.hpp"

// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void __tsan_init();

namespace sonde::push_library::sandbox {
namespace {

/// What the spool, libcurl, its TLS library and the resolver call beyond what libsonde does.
constexpr auto kPushingCalls = std::to_array<in_process::Trial>({
#ifdef SYS_poll
    {SYS_poll},
#else
    {SYS_ppoll},
#endif
    // Filters often allow sockets of some kinds only.
    {SYS_socket, {AF_INET, SOCK_STREAM}},
    {SYS_socketpair, {AF_UNIX, SOCK_STREAM}},
    {SYS_connect},
    {SYS_bind},
    {SYS_shutdown},
    {SYS_sendto},
    {SYS_sendmsg},
    {SYS_sendmmsg},
    {SYS_recvfrom},
    {SYS_recvmsg},
    {SYS_getsockname},
    {SYS_getpeername},
    {SYS_getsockopt},
    {SYS_setsockopt},
    {SYS_pipe2},
    {SYS_eventfd2},
    {SYS_flock},
    {SYS_fsync},
    {SYS_uname},
    {SYS_sysinfo},
    {SYS_getuid},
    {SYS_mremap},
    {SYS_rt_sigaction}});

}  // namespace

void learn() noexcept { in_process::learn_inherited_filter(kPushingCalls); }

void learn(const uint64_t* forbidden) noexcept {
    in_process::CallSet calls;
    std::copy_n(forbidden, calls.words.size(), calls.words.begin());
    in_process::forbid(calls);
}

Result<> admit_threads() {
    if (auto number = in_process::forbidden_thread_call(kPushingCalls))
        return fail("a seccomp filter forbids system call {}, which pushing needs", *number);
    return {};
}

void leave_hosts_descriptors() {
    // ThreadSanitizer knows one table, and would report a race for each number that both use.
    if (__tsan_init == nullptr) in_process::take_own_descriptors();
}

}  // namespace sonde::push_library::sandbox
