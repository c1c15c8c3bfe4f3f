#include "in_process/walking/context.hpp"

// `hint 34` is `bti c`, the landing pad that branch target identification requires.
asm(R"(
    .pushsection .text.hot.sonde_call_on_stack, "ax", %progbits
    .p2align 2
    .globl sonde_call_on_stack
    .hidden sonde_call_on_stack
    .type sonde_call_on_stack, %function
sonde_call_on_stack:
    .cfi_startproc
    hint 34
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    mov sp, x0
    mov x0, x2
    blr x1
    mov sp, x29
    ldp x29, x30, [sp], 16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc
    .size sonde_call_on_stack, . - sonde_call_on_stack

    .globl sonde_save_registers
    .hidden sonde_save_registers
    .type sonde_save_registers, %function
sonde_save_registers:
    .cfi_startproc
    hint 34
    stp x19, x20, [x0]
    stp x21, x22, [x0, 16]
    stp x23, x24, [x0, 32]
    stp x25, x26, [x0, 48]
    stp x27, x28, [x0, 64]
    stp x29, x30, [x0, 80]
    mov x1, sp
    str x1, [x0, 96]
    ret
    .cfi_endproc
    .size sonde_save_registers, . - sonde_save_registers
    .popsection
)");

namespace sonde::in_process {

[[gnu::hot]] unwind::Registers read_registers(const ucontext_t& context) noexcept {
    const mcontext_t& machine = context.uc_mcontext;
    unwind::Registers registers;
    for (size_t number = 0; number < std::size(machine.regs); number++)
        registers.set(number, machine.regs[number]);
    registers.set(Arch::kRoles.stack_pointer, machine.sp);
    registers.instruction = machine.pc;
    return registers;
}

unwind::Registers read_registers(const SavedRegisters& saved) noexcept {
    constexpr size_t kFirst = 19;
    unwind::Registers registers;
    for (size_t i = 0; i < saved.size(); i++) registers.set(kFirst + i, saved[i]);
    registers.instruction = saved[Arch::kRoles.link_register - kFirst];
    return registers;
}

}  // namespace sonde::in_process
