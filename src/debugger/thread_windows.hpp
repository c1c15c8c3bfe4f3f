#pragma once

#include "debugger/debugger.hpp"
#include "os/windows.hpp"

namespace sonde::debugger {

/// One thread of any process, as the Debugger shows it.
///
/// Windows has no cheap way to tell whether a thread is running. So a thread that a stop found in a
/// wait is assumed to stay there, with the same registers, until its CPU clock advances.
class WindowsThread {
public:
    static constexpr DWORD kAccess =
        THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT | THREAD_QUERY_INFORMATION | SYNCHRONIZE;

    /// `process` must outlive this object.
    WindowsThread(Handle handle, HANDLE process);

    std::string name();
    os::TaskStatus::State state();
    std::optional<Position> peek();

    // These take no lock that a thread can hold, and allocate nothing.
    Activity activity() noexcept;
    /// Nothing if the thread has ended. Otherwise `resume` must follow.
    std::optional<Position> stop() noexcept;
    void resume() noexcept;
    /// Reads only within the allocation that holds `start`, so as not to touch other stacks' guard
    /// pages.
    Bytes read(Address start, std::span<uint8_t> buffer) noexcept;

private:
    std::optional<Position> suspend() noexcept;
    void release() noexcept;

    Handle handle_;
    HANDLE process_;
    bool is_ours_;
    /// Whether the thread may belong to a 32-bit program.
    bool is_wow64_ = true;
    bool was_ever_stopped_ = false;
    Nanoseconds added_at_;

    Activity reported_;
    Nanoseconds polled_at_;
    /// The thread's CPU clock at the last poll, and when that value was first seen.
    Nanoseconds clock_;
    Nanoseconds moved_at_ = 0;
    /// Whether the thread had a CPU for most of the time before the last poll.
    bool was_busy_ = false;

    std::optional<Position> wait_;
    /// 0 while the thread is stopped.
    Nanoseconds resumed_at_ = 0;
    Nanoseconds wait_expires_ = INT64_MAX;

    /// The allocation that `read` last used, up to the end of its readable part.
    windows::Extent stack_;
    std::string name_;
    Nanoseconds named_until_ = 0;
};

}  // namespace sonde::debugger
