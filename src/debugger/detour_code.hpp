#pragma once

#include "debugger/detour.hpp"

/// The machine code of a detour on x86-64, and the place for it.
namespace sonde::debugger::detour {

constexpr size_t kCodeSize = 128;
constexpr size_t kSize = kCodeSize + Injection::kMostData;
/// The size of the `syscall` instruction, with which every detour begins.
constexpr uint64_t kCallSize = 2;

/// Finds up to `count` free addresses for detours in the process of the stopped thread `tid`.
std::vector<Address> find_places(uint32_t tid, size_t count);
void erase(uint32_t tid, Address place);

/// Writes a detour that drops the call's result, stores `word` just below the stack pointer, and
/// goes on with `registers`.
bool write_restoring(uint32_t tid, Address place, const user_regs_struct& registers, uint64_t word);
/// Writes a detour that adds the call's byte count to the result in `registers`, and goes on with
/// `registers`.
bool write_adding(uint32_t tid, Address place, const user_regs_struct& registers);

/// Has the thread begin the detour at `place` with a system call.
void enter(Tracee tracee, Address place, int64_t number, const std::array<uint64_t, 5>& arguments);

}  // namespace sonde::debugger::detour
