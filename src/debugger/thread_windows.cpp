#include "debugger/thread_windows.hpp"

#include <algorithm>

#include "os/clock.hpp"
#include "os/cpu_clock_windows.hpp"
#include "os/process/win32.hpp"

namespace sonde::debugger {
namespace {

using namespace windows;
using Call = Position::Call;
using State = os::TaskStatus::State;

/// Stopping a waiting thread makes it use up to kCostOfStop of CPU time, all within kSettlesWithin
/// of its resumption.
constexpr Nanoseconds kCostOfStop = kMillisecond / 10;
constexpr Nanoseconds kSettlesWithin = kMillisecond / 4;

/// ntdll.dll has one address in all processes.
struct Ntdll {
    HMODULE module = ::GetModuleHandleW(L"ntdll.dll");
    Extent extent = Extent::of(module);
    /// The stubs of the system calls that do little but wait.
    std::vector<Address> waits;
    void(NTAPI* lock_process)() = system_function<void NTAPI()>(L"ntdll.dll", "RtlAcquirePebLock");
    void(NTAPI* unlock_process)() = system_function<void NTAPI()>(L"ntdll.dll",
                                                                  "RtlReleasePebLock");

    Ntdll() {
        for (const char* name :
             {"NtDelayExecution", "NtRemoveIoCompletion", "NtRemoveIoCompletionEx",
              "NtSignalAndWaitForSingleObject", "NtWaitForAlertByThreadId", "NtWaitForDebugEvent",
              "NtWaitForKeyedEvent", "NtWaitForMultipleObjects", "NtWaitForSingleObject",
              "NtWaitForWorkViaWorkerFactory", "NtAlpcSendWaitReceivePort"})
            waits.push_back(address_of(find_in_system(L"ntdll.dll", name)));
    }

    static const Ntdll& get() {
        static const Ntdll* const kOnly = new Ntdll;
        return *kOnly;
    }

    Call call_at(Address ip) const noexcept {
        constexpr uint64_t kStubSize = 32;
        if (!extent.contains(ip - 2) || std::memcmp(pointer_to(ip - 2), "\x0f\x05", 2) != 0)
            return Call::kNone;
        return std::ranges::any_of(waits, [&](Address stub) { return ip - stub < kStubSize; })
                   ? Call::kInterrupted
                   : Call::kWork;
    }
};

unwind::Registers registers_of(const CONTEXT& context) noexcept {
    const std::array by_dwarf_number{context.Rax, context.Rdx, context.Rcx, context.Rbx,
                                     context.Rsi, context.Rdi, context.Rbp, context.Rsp,
                                     context.R8,  context.R9,  context.R10, context.R11,
                                     context.R12, context.R13, context.R14, context.R15};
    unwind::Registers registers;
    registers.instruction = context.Rip;
    for (size_t i = 0; i < by_dwarf_number.size(); i++) registers.set(i, by_dwarf_number[i]);
    return registers;
}

}  // namespace

WindowsThread::WindowsThread(Handle handle, HANDLE process)
    : handle_(std::move(handle)),
      process_(process),
      is_ours_(::GetProcessId(process) == ::GetCurrentProcessId()),
      added_at_(monotonic_now()),
      polled_at_(added_at_),
      clock_(cpu_time_of_thread(native(handle_))) {
    // Initialize this now, since allocating is unsafe while a thread is suspended.
    Ntdll::get();
    reported_.cpu = clock_;
}

std::string WindowsThread::name() {
    // Most threads are named as they start.
    if (Nanoseconds now = monotonic_now(); now >= named_until_) {
        named_until_ = now + std::min(now - added_at_, 100 * kMillisecond);
        name_ = os::name_of_thread(native(handle_));
    }
    return name_;
}

State WindowsThread::state() {
    if (!was_ever_stopped_ && stop()) resume();
    if (has_ended(native(handle_))) return State::kDead;
    return wait_ ? State::kWaiting : State::kRunning;
}

Activity WindowsThread::activity() noexcept {
    Nanoseconds now = monotonic_now();
    Nanoseconds step = cpu_clock_step();
    Nanoseconds used = cpu_time_of_thread(native(handle_)) - clock_;
    Nanoseconds last_poll = std::exchange(polled_at_, now);
    clock_ += used;
    if (used > 0) moved_at_ = now;
    was_busy_ = step != 0 ? now - moved_at_ < 2 * step : 2 * used > now - last_poll;
    bool is_dead = has_ended(native(handle_));
    if (wait_ && !is_dead && now < wait_expires_) {
        bool is_settled = resumed_at_ != 0 && last_poll > resumed_at_ + kSettlesWithin;
        if (used <= (is_settled ? 0 : kCostOfStop)) return reported_;
    }
    // Where the CPU clock moves only in steps, a thread is assumed to run until that estimate is
    // one step ahead of the clock. If the clock then stalls, count a timeslice, so that the caller
    // examines the thread again.
    bool has_stalled = step != 0 && now - std::max(moved_at_, resumed_at_) > 2 * step;
    if (wait_ || is_dead || (has_stalled && resumed_at_ != 0)) reported_.timeslices++;
    wait_.reset();
    reported_.cpu = std::max(reported_.cpu, std::clamp(reported_.cpu + now - last_poll, clock_,
                                                       clock_ + (is_dead ? 0 : step)));
    return reported_;
}

std::optional<Position> WindowsThread::suspend() noexcept {
    const Ntdll& ntdll = Ntdll::get();
    // ExitProcess takes the PEB lock before it kills the other threads. Without the lock, it could
    // kill our thread just after we have suspended its caller, which would then never be resumed.
    if (is_ours_) ntdll.lock_process();
    DWORD earlier_stops = ::SuspendThread(native(handle_));
    if (earlier_stops == MAXDWORD) {
        if (is_ours_) ntdll.unlock_process();
        return std::nullopt;
    }
    // SuspendThread is asynchronous. GetThreadContext waits until the thread has stopped.
    CONTEXT context{};
    // NOLINTNEXTLINE(misc-redundant-expression): each flag includes the CPU's bit.
    context.ContextFlags = CONTEXT_CONTROL | CONTEXT_INTEGER | CONTEXT_EXCEPTION_REQUEST;
    if (::GetThreadContext(native(handle_), &context) == 0) {
        release();
        return std::nullopt;
    }
    // Ask again while the answer is yes: Wine reports WOW64 for any process that is still starting.
    if (BOOL is_wow64 = FALSE; is_wow64_)
        is_wow64_ = ::IsWow64Process(process_, &is_wow64) != 0 && is_wow64 != 0;
    Position position{registers_of(context), ntdll.call_at(context.Rip), !is_wow64_};
    constexpr DWORD kInService = CONTEXT_EXCEPTION_REPORTING | CONTEXT_SERVICE_ACTIVE;
    bool is_in_call =
        position.call != Call::kNone || (context.ContextFlags & kInService) == kInService;
    // A call such as a read may be working or blocked, so go by the thread's recent CPU use.
    if (earlier_stops != 0 || (is_in_call && !was_busy_)) position.call = Call::kInterrupted;
    return position;
}

void WindowsThread::release() noexcept {
    ::ResumeThread(native(handle_));
    if (is_ours_) Ntdll::get().unlock_process();
}

std::optional<Position> WindowsThread::stop() noexcept {
    std::optional<Position> position = suspend();
    if (!position) return std::nullopt;
    was_ever_stopped_ = true;
    resumed_at_ = 0;
    wait_expires_ = INT64_MAX;
    wait_ = position->call == Call::kInterrupted ? position : std::nullopt;
    if (!wait_) return position;
    clock_ = cpu_time_of_thread(native(handle_));
    reported_ = {std::max(reported_.cpu, clock_), 0, reported_.timeslices + 1};
    return position;
}

void WindowsThread::resume() noexcept {
    release();
    resumed_at_ = monotonic_now();
    // Change the activity, so that the engine asks for the thread's state again.
    if (wait_) reported_.timeslices++;
}

std::optional<Position> WindowsThread::peek() {
    Nanoseconds step = cpu_clock_step();
    if (step == 0 || !wait_) return wait_;
    // A CPU clock that moves in steps hides a short run, after which the thread may be in another
    // wait.
    std::optional<Position> position = suspend();
    if (position) release();
    bool still_waits = position && position->call == Call::kInterrupted;
    wait_expires_ = still_waits ? monotonic_now() + step : 0;
    return still_waits ? position : std::nullopt;
}

Bytes WindowsThread::read(Address start, std::span<uint8_t> buffer) noexcept {
    for (bool is_fresh = !stack_.contains(start);; is_fresh = true) {
        if (is_fresh) {
            MEMORY_BASIC_INFORMATION region{};
            if (::VirtualQueryEx(process_, pointer_to(start), &region, sizeof region) == 0 ||
                region.State != MEM_COMMIT || (region.Protect & PAGE_GUARD) != 0)
                return {};
            Address base = address_of(region.AllocationBase);
            stack_ = {base, address_of(region.BaseAddress) + region.RegionSize - base};
        }
        auto part =
            buffer.first(std::min<uint64_t>(buffer.size(), stack_.start + stack_.size - start));
        if (os::read_memory(process_, start, part)) return part;
        if (is_fresh) return {};
    }
}

}  // namespace sonde::debugger
