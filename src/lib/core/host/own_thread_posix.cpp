#include <sched.h>

#include <cerrno>
#include <csignal>

#include "heap/sampler.hpp"
#include "lib/core/host/leak_checker.hpp"
#include "lib/core/host/own_thread.hpp"
#include "lib/core/host/sandbox.hpp"
#include "lib/core/host/thread_creation.hpp"
#include "os/clock.hpp"

namespace sonde::lib {
namespace {

struct OwnThread {
    const char* name;
    void (*body)(void*) = nullptr;
    void* argument = nullptr;
    pthread_t handle{};
    bool is_joinable = false;
};

constinit std::array<OwnThread, 3> threads{{{"sonde-keeper"}, {"sonde"}, {"sonde-writer"}}};
constinit std::atomic<Nanoseconds> past_cpu_time = 0;
constinit in_process::Bell has_begun;

void* run(void* argument) {
    heap::Ignoring own;
    sandbox::enter_own_thread();
    OwnThread& thread = *static_cast<OwnThread*>(argument);
    auto role = static_cast<size_t>(&thread - threads.data());
    first_frames[role] = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
    in_process::library_threads[role] = in_process::own_tid();
    has_begun.ring();
    name_own_thread(thread.name);
    // A forked child abandons what the worker had allocated, which is no leak of the host's.
    if (has_leak_checker()) __lsan_disable();
    thread.body(thread.argument);
    if (has_leak_checker()) __lsan_enable();
    past_cpu_time += in_process::thread_cpu_time(in_process::own_tid());
    return nullptr;
}

}  // namespace

constinit decltype(&pthread_create) create_thread = pthread_create;
constinit decltype(&pthread_join) join_thread = pthread_join;

void create_threads_with(decltype(&pthread_create) create, decltype(&pthread_join) join) noexcept {
    if (create_thread != pthread_create) return;
    create_thread = create;
    join_thread = join;
}

Result<> start_own_thread(Role role, void (*body)(void*), void* argument) {
    OwnThread& thread = threads[raw(role)];
    heap::Ignoring own;
    thread.body = body;
    thread.argument = argument;
    // The host's thread-local variables come out of the stack too. The keeper may have to run the
    // host's exit handlers, so it gets no less than the default.
    constexpr size_t kStackSize = 2 * kMiB;
    pthread_attr_t attributes;
    size_t usual = 0;
    ::pthread_attr_init(&attributes);
    ::pthread_attr_getstacksize(&attributes, &usual);
    // The writer's stack is the smallest, so that the other threads do not reuse the one that libc
    // has cached for it.
    size_t size = role == Role::kWriter ? kStackSize : kStackSize + kStackSize / 8;
    ::pthread_attr_setstacksize(&attributes, role == Role::kKeeper ? std::max(usual, size) : size);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = create_thread(&thread.handle, &attributes, run, &thread);
    // The stack is too small for the host's thread-local variables, so use the default.
    if (code == EINVAL) code = create_thread(&thread.handle, nullptr, run, &thread);
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    ::pthread_attr_destroy(&attributes);
    if (code != 0) return system_error("cannot start a thread", code);
    thread.is_joinable = true;
    return {};
}

void await_own_thread(Role role) noexcept {
    for (uint32_t seen = has_begun.value(); in_process::library_threads[raw(role)] == 0;
         seen = has_begun.value())
        has_begun.wait(seen, in_process::kForever);
}

void await_end_of_thread(uint32_t tid) noexcept {
    // A debugger can keep a dead thread in the list.
    Nanoseconds deadline = monotonic_now() + 100 * kMillisecond;
    while (in_process::thread_exists(tid) && monotonic_now() < deadline) ::sched_yield();
}

void join_own_thread(Role role) noexcept {
    OwnThread& thread = threads[raw(role)];
    if (!std::exchange(thread.is_joinable, false)) return;
    join_thread(thread.handle, nullptr);
    await_end_of_thread(in_process::library_threads[raw(role)]);
    first_frames[raw(role)] = 0;
    in_process::library_threads[raw(role)] = 0;
}

void forget_own_threads() noexcept {
    for (OwnThread& thread : threads) thread.is_joinable = false;
    for (auto& tid : in_process::library_threads) tid = 0;
    for (auto& frame : first_frames) frame = 0;
    past_cpu_time = 0;
}

Nanoseconds library_cpu_time() noexcept {
    Nanoseconds total = past_cpu_time;
    for (const auto& tid : in_process::library_threads) total += in_process::thread_cpu_time(tid);
    return total;
}

}  // namespace sonde::lib
