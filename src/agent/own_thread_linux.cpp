#include <dlfcn.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "agent/leak_checker.hpp"
#include "agent/own_thread.hpp"
#include "agent/thread_creation.hpp"
#include "base/clock.hpp"
#include "base/file.hpp"
#include "engines/heap/sampler.hpp"

namespace sonde::agent {
namespace {

namespace local = engines::local;

struct OwnThread {
    const char* name;
    void (*body)(void*) = nullptr;
    void* argument = nullptr;
    pthread_t handle{};
    bool is_joinable = false;
};

constinit std::array<OwnThread, 3> threads{{{"sonde-keeper"}, {"sonde"}, {"sonde-writer"}}};
constinit std::atomic<Nanoseconds> past_cpu_time = 0;
constinit local::Bell has_begun;

constinit decltype(&pthread_create) create_thread = pthread_create;
constinit decltype(&pthread_join) join_thread = pthread_join;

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

void* run(void* argument) {
    engines::heap::Ignoring own;
    OwnThread& thread = *static_cast<OwnThread*>(argument);
    local::library_threads[static_cast<size_t>(&thread - threads.data())] = local::own_tid();
    has_begun.ring();
    ::prctl(PR_SET_NAME, thread.name, 0, 0, 0);
    // A forked child abandons what the worker had allocated, which is no leak of the host's.
    if (has_leak_checker()) __lsan_disable();
    thread.body(thread.argument);
    if (has_leak_checker()) __lsan_enable();
    past_cpu_time += local::thread_cpu_time(local::own_tid());
    return nullptr;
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

void create_threads_with(decltype(&pthread_create) create) noexcept {
    if (create_thread == pthread_create) create_thread = create;
}

Result<> start_own_thread(Role role, void (*body)(void*), void* argument) {
    OwnThread& thread = threads[raw(role)];
    engines::heap::Ignoring own;
    thread.body = body;
    thread.argument = argument;
    // The host's thread-local variables come out of it too. The keeper may have to run the host's
    // exit handlers, so it gets no less than the default.
    constexpr size_t kStackSize = 2 * kMiB;
    pthread_attr_t attributes;
    size_t usual = 0;
    ::pthread_attr_init(&attributes);
    ::pthread_attr_getstacksize(&attributes, &usual);
    ::pthread_attr_setstacksize(&attributes,
                                role == Role::kKeeper ? std::max(usual, kStackSize) : kStackSize);
    sigset_t all;
    sigset_t before;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = create_thread(&thread.handle, &attributes, run, &thread);
    // Too small for those variables.
    if (code == EINVAL) code = create_thread(&thread.handle, nullptr, run, &thread);
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    ::pthread_attr_destroy(&attributes);
    if (code != 0) return system_error("cannot start a thread", code);
    thread.is_joinable = true;
    return {};
}

void await_own_thread(Role role) noexcept {
    for (uint32_t seen = has_begun.value(); local::library_threads[raw(role)] == 0;
         seen = has_begun.value())
        has_begun.wait(seen, local::kForever);
}

void join_own_thread(Role role) noexcept {
    OwnThread& thread = threads[raw(role)];
    if (!std::exchange(thread.is_joinable, false)) return;
    join_thread(thread.handle, nullptr);
    // A debugger can keep a dead thread in the list.
    Nanoseconds deadline = monotonic_now() + 100 * kMillisecond;
    while (local::thread_exists(local::library_threads[raw(role)]) && monotonic_now() < deadline)
        ::sched_yield();
    local::library_threads[raw(role)] = 0;
}

void forget_own_threads() noexcept {
    for (OwnThread& thread : threads) thread.is_joinable = false;
    for (auto& tid : local::library_threads) tid = 0;
    past_cpu_time = 0;
}

Nanoseconds library_cpu_time() noexcept {
    Nanoseconds total = past_cpu_time;
    for (const auto& tid : local::library_threads) total += local::thread_cpu_time(tid);
    return total;
}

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
