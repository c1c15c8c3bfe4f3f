#include <dlfcn.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/leak_checker.hpp"
#include "agent/own_thread.hpp"
#include "agent/thread_creation.hpp"
#include "base/file.hpp"

namespace sonde::agent {
namespace {

namespace local = engines::local;

/// LeakSanitizer warns in a forked child about each thread of the parent that it knew. Asking for a
/// version finds libc's own functions.
[[gnu::constructor(101)]] void bypass_leak_checker() {
    if (!has_leak_checker()) return;
    void* create = ::dlvsym(RTLD_DEFAULT, "pthread_create", "GLIBC_2.34");
    void* join = ::dlvsym(RTLD_DEFAULT, "pthread_join", "GLIBC_2.34");
    if (create == nullptr || join == nullptr) return;
    create_thread = reinterpret_cast<decltype(create_thread)>(create);
    join_thread = reinterpret_cast<decltype(join_thread)>(join);
}

bool drop_shared_descriptors() {
    if (::syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) == 0) return true;
    if (::syscall(SYS_unshare, CLONE_FILES) != 0) return false;
    // In case the host is at its limit, this frees one for the listing.
    ::syscall(SYS_close, 0);
    auto names = list_folder("/proc/thread-self/fd");
    for (const std::string& name : names ? *names : std::vector<std::string>())
        ::syscall(SYS_close, parse_number(name).value_or(0));
    return true;
}

}  // namespace

void name_own_thread(const char* name) noexcept { ::prctl(PR_SET_NAME, name, 0, 0, 0); }

bool isolate_thread() {
    // Not libc's function, which may be interposed. Containers often forbid this one.
    if (::syscall(SYS_unshare, CLONE_FS) == 0) std::ignore = ::chdir("/");
    if (!drop_shared_descriptors()) return false;
    // What an allocator or a sanitizer prints on this thread must not land in a journal.
    for (int standard = 0; standard <= STDERR_FILENO; standard++) ::open("/", O_PATH | O_CLOEXEC);
    return true;
}

bool has_host_exited() {
    auto status = read_system_file("/proc/self/stat");
    if (!status || !std::string_view(*status).substr(status->rfind(')') + 1).starts_with(" Z"))
        return false;
    auto threads_left = list_folder("/proc/self/task");
    size_t ours = 0;
    for (const auto& tid : local::library_threads)
        ours += tid != 0 && local::thread_exists(tid) ? 1 : 0;
    return threads_left && threads_left->size() <= ours + 1;
}

}  // namespace sonde::agent
