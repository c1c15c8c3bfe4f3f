// Gives the worker descriptors of its own, so that none of its writes can reach a file of the
// host's.
#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "in_process/signals/system_call.hpp"
#include "lib/core/host/capabilities_linux.hpp"
#include "lib/core/host/host.hpp"
#include "lib/core/host/own_thread.hpp"
#include "lib/core/host/thread_creation.hpp"
#include "os/files/file.hpp"

/// libc's clone, under the name that sanitizers do not take for a fork.
// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" int __clone(int (*body)(void*), void* stack, int flags, void* argument, ...);

namespace sonde::lib {
namespace {

using in_process::system_call;

/// For a thread that has a copy of the host's table.
void close_copied_descriptors() {
    // In case the host is at its limit, this frees one for the listing.
    system_call(SYS_close, 0);
    auto names = list_folder("/proc/thread-self/fd");
    for (const std::string& name : names ? *names : std::vector<std::string>())
        system_call(SYS_close, parse_number(name).value_or(0));
}

void run_with_empty_table(const std::function<void()>& body) {
    // What an allocator or a sanitizer prints on this thread must not land in a journal.
    for (int standard = 0; standard <= STDERR_FILENO; standard++) ::open("/", O_PATH | O_CLOEXEC);
    body();
}

struct Guest {
    const std::function<void()>& body;
    std::exception_ptr exception;
};

int run_guest(void* argument) {
    auto& guest = *static_cast<Guest*>(argument);
    in_process::library_threads[raw(Role::kWorker)] = in_process::own_tid();
    try {
        std::ignore = ::chdir("/");
        close_copied_descriptors();
        run_with_empty_table(guest.body);
    } catch (const std::exception&) {
        guest.exception = std::current_exception();
    }
    return 0;
}

/// A thread that `clone` makes can have a table of its own from the start, which one of libc's
/// cannot. libc does not know it, so it borrows the caller's stack and thread-local variables, and
/// the caller sleeps meanwhile.
Result<> run_on_bare_thread(const std::function<void()>& body) {
    // libc would not change its ids with the host's.
    if (!host::is_interposed)
        return fail("close_range and unshare are forbidden, so it can have no files of its own");
    // For the caller's own frames, and for the signal by which libc changes ids.
    constexpr size_t kRoomForCaller = 64 * kKiB;
    constexpr int kFlags = CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_SYSVSEM |
                           CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    has_bare_worker = true;
    Guest guest{body};
    std::atomic<int> running_tid = 0;
    uint32_t caller = in_process::own_tid();
    in_process::library_threads[raw(Role::kLender)] = caller;
    int tid = __clone(run_guest, static_cast<char*>(__builtin_frame_address(0)) - kRoomForCaller,
                      kFlags, &guest, &running_tid, nullptr, &running_tid);
    int error = tid < 0 ? errno : 0;
    // It will not be awake to follow the host in giving them up.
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
    if (system_call(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) != 0) {
        if (system_call(SYS_unshare, CLONE_FILES) != 0) return run_on_bare_thread(body);
        close_copied_descriptors();
    }
    run_with_empty_table(body);
    return {};
}

}  // namespace sonde::lib
