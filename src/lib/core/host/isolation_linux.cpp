// Gives the worker descriptors of its own, so that none of its writes can reach a file of the
// host's.
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "in_process/signals/system_call.hpp"
#include "in_process/state/own_threads.hpp"
#include "lib/core/host/capabilities_linux.hpp"
#include "lib/core/host/host.hpp"
#include "lib/core/host/own_thread.hpp"
#include "lib/core/host/thread_creation.hpp"

/// libc's clone, under the name that sanitizers do not take for a fork.
// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" int __clone(int (*body)(void*), void* stack, int flags, void* argument, ...);

namespace sonde::lib {
namespace {

using in_process::system_call;

struct Guest {
    const std::function<void()>& body;
    std::exception_ptr exception;
};

int run_guest(void* argument) {
    auto& guest = *static_cast<Guest*>(argument);
    in_process::library_threads[raw(Role::kWorker)] = in_process::own_tid();
    try {
        std::ignore = ::chdir("/");
        in_process::drop_copied_descriptors();
        guest.body();
    } catch (const std::exception&) {
        guest.exception = std::current_exception();
    }
    return 0;
}

/// A thread that `clone` makes can have a descriptor table of its own from the start, which one of
/// libc's cannot. libc does not know it, so it borrows the caller's stack and thread-local
/// variables, and the caller sleeps meanwhile.
Result<> run_on_bare_thread(const std::function<void()>& body) {
    // libc would not change this thread's ids with the host's, so the interposers have to.
    if (!host::is_interposed)
        return fail("close_range and unshare are forbidden, so it can have no files of its own");
    // For the caller's own frames, and for the signal by which libc changes ids.
    constexpr size_t kCallerStackSize = 64 * kKiB;
    constexpr int kFlags = CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_SYSVSEM |
                           CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    has_bare_worker = true;
    Guest guest{body};
    std::atomic<int> running_tid = 0;
    uint32_t caller = in_process::own_tid();
    in_process::library_threads[raw(Role::kLender)] = caller;
    int tid = __clone(run_guest, static_cast<char*>(__builtin_frame_address(0)) - kCallerStackSize,
                      kFlags, &guest, &running_tid, nullptr, &running_tid);
    int error = tid < 0 ? errno : 0;
    // This thread sleeps and cannot drop capabilities when the host does, so drop them all now.
    if (tid > 0) Capabilities{}.apply();
    while (running_tid != 0) system_call(SYS_futex, &running_tid, FUTEX_WAIT, tid, nullptr);
    if (tid > 0) await_end_of_thread(static_cast<uint32_t>(tid));
    in_process::library_threads[raw(Role::kWorker)] = caller;
    in_process::library_threads[raw(Role::kLender)] = 0;
    if (guest.exception) std::rethrow_exception(guest.exception);
    if (tid < 0) return system_error("cannot start a thread with files of its own", error);
    return {};
}

}  // namespace

Result<> run_isolated(const std::function<void()>& body) {
    note_own_rights();
    // Containers often forbid this one.
    if (system_call(SYS_unshare, CLONE_FS) == 0) std::ignore = ::chdir("/");
    if (!in_process::take_own_descriptors()) return run_on_bare_thread(body);
    body();
    return {};
}

}  // namespace sonde::lib
