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

/// If the thread was about to enter a signal handler, the context that the kernel has saved for
/// that one. Otherwise null.
const ucontext_t* context_behind_handler(const ucontext_t& context) noexcept;

/// A system call that a signal found its thread leaving.
struct FinishedCall {
    /// On x86-64 the result has replaced it, so it is known only if the code before shows it.
    std::optional<long> number;
    Arguments arguments{};
    long result = 0;
    /// On arm64 the result has replaced it.
    bool has_first_argument = true;
};
std::optional<FinishedCall> finished_call(const ucontext_t& context) noexcept;
/// Has the thread make its finished call again.
void repeat_call(ucontext_t& context, long number, long first_argument) noexcept;

/// The number of the call that the kernel has wound back, to make it again after the handler.
std::optional<long> restarted_call(const ucontext_t& context) noexcept;
/// Has that call return `result` instead.
void finish_call(ucontext_t& context, long result) noexcept;

}  // namespace sonde::in_process
