#include "in_process/walking/context.hpp"

asm(R"(
    .pushsection .text.hot.sonde_call_on_stack, "ax", @progbits
    .globl sonde_call_on_stack
    .hidden sonde_call_on_stack
    .type sonde_call_on_stack, @function
sonde_call_on_stack:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdi, %rsp
    mov %rdx, %rdi
    call *%rsi
    leave
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
    .size sonde_call_on_stack, . - sonde_call_on_stack

    .globl sonde_save_registers
    .hidden sonde_save_registers
    .type sonde_save_registers, @function
sonde_save_registers:
    .cfi_startproc
    mov %rbx, (%rdi)
    mov %rbp, 8(%rdi)
    lea 8(%rsp), %rax
    mov %rax, 16(%rdi)
    mov %r12, 24(%rdi)
    mov %r13, 32(%rdi)
    mov %r14, 40(%rdi)
    mov %r15, 48(%rdi)
    mov (%rsp), %rax
    mov %rax, 56(%rdi)
    ret
    .cfi_endproc
    .size sonde_save_registers, . - sonde_save_registers
    .popsection
)");

namespace sonde::in_process {

[[gnu::hot]] unwind::Registers read_registers(const ucontext_t& context) noexcept {
    // In the order of their DWARF numbers.
    constexpr std::array kPlaces{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                 REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    unwind::Registers registers;
    for (size_t number = 0; number < kPlaces.size(); number++)
        registers.set(number, static_cast<uint64_t>(context.uc_mcontext.gregs[kPlaces[number]]));
    registers.instruction = static_cast<Address>(context.uc_mcontext.gregs[REG_RIP]);
    return registers;
}

unwind::Registers read_registers(const SavedRegisters& saved) noexcept {
    constexpr std::array<size_t, 8> kNumbers{3, 6, 7, 12, 13, 14, 15, 16};
    unwind::Registers registers;
    for (size_t i = 0; i < kNumbers.size(); i++) registers.set(kNumbers[i], saved[i]);
    registers.instruction = saved.back();
    return registers;
}

}  // namespace sonde::in_process
