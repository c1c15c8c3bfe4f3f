#pragma once

#include <ucontext.h>

#include "unwind/x86_64/arch.hpp"

/// What a signal handler needs that depends on the CPU. All of it is signal-safe.
namespace sonde::engines::signal {

using Arch = unwind::Amd64;

unwind::Registers read_registers(const ucontext_t& context) noexcept;

/// Calls `function` with the stack pointer at `top`, which is aligned to 16 bytes.
void call_on_stack(void* top, void (*function)(void*), void* argument) noexcept
    asm("sonde_call_on_stack");

}  // namespace sonde::engines::signal
