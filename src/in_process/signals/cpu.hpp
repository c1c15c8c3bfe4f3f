#pragma once

#include <ucontext.h>

#include <csignal>
#include <optional>

#include "in_process/signals/system_call.hpp"

/// What differs between CPUs in signals and system calls.
namespace sonde::in_process {

/// What rt_sigaction takes, which is not libc's `struct sigaction`.
struct KernelAction {
    void (*handler)(int, siginfo_t*, void*) noexcept = nullptr;
    unsigned long flags = 0;
    void (*restorer)() = nullptr;
    uint64_t mask = 0;
};

struct CpuFacts {
    /// As a seccomp filter sees it.
    uint32_t audit_arch;
    /// MINSIGSTKSZ, as the kernel has it.
    size_t smallest_signal_stack;
    /// From this version of Linux on, a CPU timer's signal waits for the return to user mode.
    std::array<long, 2> defers_timers_since;
};
extern const CpuFacts kCpu;

/// Adds what the kernel needs to return from the action's handler.
void add_restorer(KernelAction& action) noexcept;

/// If the thread was about to enter another signal handler, returns the context that the kernel
/// saved for that handler. Otherwise null.
const ucontext_t* context_behind_handler(const ucontext_t& context) noexcept;

/// A system call that was just returning when the signal arrived.
struct FinishedCall {
    /// On x86-64 the result overwrites the number, which is then known only if the preceding
    /// instruction loads it.
    std::optional<long> number;
    Arguments arguments{};
    long result = 0;
    /// False on arm64, where the result overwrites the first argument.
    bool has_first_argument = true;
};
std::optional<FinishedCall> finished_call(const ucontext_t& context) noexcept;
/// Has the thread make its finished call again.
void repeat_call(ucontext_t& context, long number, long first_argument) noexcept;

/// The number of the system call that the kernel will restart after the handler returns, if any.
std::optional<long> restarted_call(const ucontext_t& context) noexcept;
/// Cancels the restart, and makes the call return `result`.
void finish_call(ucontext_t& context, long result) noexcept;

}  // namespace sonde::in_process
