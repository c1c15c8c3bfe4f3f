#include "heap/sampler.hpp"
#include "lib/core/host/own_thread.hpp"
#include "lib/core/host/thread_status_windows.hpp"
#include "os/cpu_clock_windows.hpp"

namespace sonde::lib {
namespace {

struct OwnThread {
    const wchar_t* name;
    void (*body)(void*) = nullptr;
    void* argument = nullptr;
    HANDLE handle = nullptr;
};
constinit std::array<OwnThread, 3> threads{{{L"sonde-keeper"}, {L"sonde"}, {L"sonde-writer"}}};
constinit std::atomic<Nanoseconds> past_cpu_time = 0;

DWORD WINAPI run(void* argument) {
    heap::Ignoring own;
    OwnThread& thread = *static_cast<OwnThread*>(argument);
    if (auto* describe = windows::system_function<HRESULT WINAPI(HANDLE, const wchar_t*)>(
            L"kernelbase.dll", "SetThreadDescription"))
        describe(::GetCurrentThread(), thread.name);
    thread.body(thread.argument);
    return last_thread_status;
}

}  // namespace

Result<> start_own_thread(Role role, void (*body)(void*), void* argument) {
    constexpr size_t kStackSize = 2 * kMiB;
    OwnThread& thread = threads[raw(role)];
    thread.body = body;
    thread.argument = argument;
    DWORD tid = 0;
    thread.handle = ::CreateThread(nullptr, kStackSize, run, &thread,
                                   CREATE_SUSPENDED | STACK_SIZE_PARAM_IS_A_RESERVATION, &tid);
    if (thread.handle == nullptr) return windows::failed("start", "a thread");
    in_process::library_threads[raw(role)] = tid;
    ::ResumeThread(thread.handle);
    return {};
}

// A thread's id is recorded before it runs.
void await_own_thread(Role /*role*/) noexcept {}

void join_own_thread(Role role) noexcept {
    Handle thread = windows::own(std::exchange(threads[raw(role)].handle, nullptr));
    if (!thread) return;
    ::WaitForSingleObject(windows::native(thread), INFINITE);
    in_process::library_threads[raw(role)] = 0;
    past_cpu_time += windows::cpu_time_of_thread(windows::native(thread));
}

// There are no forks.
void forget_own_threads() noexcept {}

Nanoseconds library_cpu_time() noexcept {
    Nanoseconds total = past_cpu_time;
    for (const auto& tid : in_process::library_threads) total += in_process::thread_cpu_time(tid);
    return total;
}

// No program closes handles that it has not opened, and children inherit none of ours.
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
