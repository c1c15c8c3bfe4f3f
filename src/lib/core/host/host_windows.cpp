#include <cerrno>

#include "in_process/walking/imports_windows.hpp"
#include "in_process/walking/loader_log.hpp"
#include "lib/core/control.hpp"
#include "lib/core/host/dump_signal.hpp"
#include "lib/core/host/host.hpp"
#include "lib/core/host/thread_status_windows.hpp"
#include "os/environment.hpp"
#include "os/random.hpp"

// This header needs windows.h first.
#include <psapi.h>

namespace sonde::lib {
namespace host {
namespace {

using Exit = void NTAPI(LONG);
constinit Exit* exit_process = nullptr;
constinit Exit* exit_thread = nullptr;

void NTAPI finish_and_exit(LONG status) {
    finish_at_exit();
    exit_process(status);
}

void NTAPI note_and_exit(LONG status) {
    last_thread_status = static_cast<uint32_t>(status);
    exit_thread(status);
}

void replace_exits(HMODULE module) {
    auto pair = [](Exit* original, Exit* ours) {
        return in_process::Replacement{reinterpret_cast<const void*>(original),
                                       reinterpret_cast<const void*>(ours)};
    };
    in_process::replace_imports(
        module, std::array{pair(exit_process, finish_and_exit), pair(exit_thread, note_and_exit)});
}

/// What kernel32.dll calls, which may belong to another copy of this library.
Exit* present_exit(const char* name) {
    void* present = in_process::import_named(::GetModuleHandleW(L"kernel32.dll"), name);
    return reinterpret_cast<Exit*>(
        present != nullptr ? present : windows::find_in_system(L"ntdll.dll", name));
}

}  // namespace

std::string name() { return std::string(base_name(own_program())); }

bool distrusts_environment() noexcept { return false; }

Nanoseconds kernel_time() {
    std::array<FILETIME, 4> times{};
    ::GetProcessTimes(::GetCurrentProcess(), times.data(), &times[1], &times[2], &times[3]);
    return windows::duration_of(times[2]);
}

uint64_t private_memory() {
    PROCESS_MEMORY_COUNTERS counters{};
    ::GetProcessMemoryInfo(::GetCurrentProcess(), &counters, sizeof counters);
    return std::min(counters.WorkingSetSize, counters.PagefileUsage);
}

void watch() {
    if (exit_process != nullptr) return;
    in_process::LoaderLog::listen();
    // The first call loads a DLL, which the worker could not do during an exit from a DllMain.
    std::ignore = random_name(1);
    // An exit kills the other threads before it tells any DLL, and by then the worker could not
    // write the profile.
    exit_process = present_exit("RtlExitUserProcess");
    exit_thread = present_exit("RtlExitUserThread");
    in_process::for_each_module(replace_exits);
}

Uninterrupted::Uninterrupted() noexcept : state_(static_cast<int>(::GetLastError())) {
    error_ = errno;
}

Uninterrupted::~Uninterrupted() {
    errno = error_;
    ::SetLastError(static_cast<DWORD>(state_));
}

void without_write_signals(const std::function<void()>& write) { write(); }

}  // namespace host

Result<> check_dump_signal(int /*signal*/) {
    return fail("Windows has no signals. Use rotation, or sonde_write_file()");
}
Result<int> parse_signal(std::string_view /*name*/) { return check_dump_signal(0).error(); }
Result<> listen_for_dumps(int signal) { return check_dump_signal(signal); }
bool take_dump_request() noexcept { return false; }

}  // namespace sonde::lib
