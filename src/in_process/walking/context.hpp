#pragma once

#include <ucontext.h>

#include "unwind/arch.hpp"

/// The CPU-specific parts of walking a thread's own stack. All of them are signal-safe.
namespace sonde::in_process {

using Arch = unwind::NativeArch;

unwind::Registers read_registers(const ucontext_t& context) noexcept;

/// The registers that a call preserves, and its return address.
using SavedRegisters = std::array<uint64_t, std::same_as<Arch, unwind::Arm64> ? 13 : 8>;
/// The saved registers describe the caller's frame until the caller returns.
void save_registers(SavedRegisters& into) noexcept asm("sonde_save_registers");
unwind::Registers read_registers(const SavedRegisters& saved) noexcept;

/// Calls `function` with the stack pointer at `top`, which is aligned to 16 bytes.
void call_on_stack(void* top, void (*function)(void*), void* argument) noexcept
    asm("sonde_call_on_stack");

}  // namespace sonde::in_process
