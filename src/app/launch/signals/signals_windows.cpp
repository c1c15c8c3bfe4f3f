#include <atomic>
#include <csignal>

#include "app/launch/signals/signals.hpp"
#include "os/windows.hpp"

namespace sonde::launch {
namespace {

using namespace windows;

constinit std::atomic<int> waiting = 0;
constinit std::atomic<bool> told_to_quit = false;
/// Never closed, since the console handler runs on a thread of its own and may use it at any time.
constinit HANDLE event = nullptr;

BOOL WINAPI on_console_event(DWORD kind) {
    bool is_key = kind == CTRL_C_EVENT || kind == CTRL_BREAK_EVENT;
    if (!is_key) told_to_quit = true;
    waiting++;
    ::SetEvent(event);
    // The window is closing. Windows ends us once this returns, or else after a few seconds.
    if (!is_key) ::Sleep(INFINITE);
    return TRUE;
}

}  // namespace

bool asks_to_end(int /*signal*/) { return true; }

bool may_keep_terminal() { return !told_to_quit; }

// Windows has no limit on file size.
void survive_file_size_limit() {}

Result<Signals> Signals::take_over(Scope /*scope*/) {
    if (event == nullptr) {
        event = ::CreateEventW(nullptr, TRUE, FALSE, nullptr);
        ::SetConsoleCtrlHandler(on_console_event, TRUE);
    }
    HANDLE copy = nullptr;
    if (::DuplicateHandle(::GetCurrentProcess(), event, ::GetCurrentProcess(), &copy, 0, FALSE,
                          DUPLICATE_SAME_ACCESS) == 0)
        return failed("watch for", "Ctrl-C");
    return Signals(own(copy));
}

std::optional<Signals::Request> Signals::next() {
    if (!has_ended(native(handle_))) return std::nullopt;
    ::ResetEvent(native(handle_));
    if (waiting.exchange(0) == 0) return std::nullopt;
    // The console tells all of its processes.
    return Request{told_to_quit ? SIGTERM : SIGINT, true};
}

void Signals::wait(Nanoseconds timeout) const {
    // A child's exit does not wake us.
    wait_until_ready(descriptor(), std::min(timeout, 20 * kMillisecond));
}

}  // namespace sonde::launch
