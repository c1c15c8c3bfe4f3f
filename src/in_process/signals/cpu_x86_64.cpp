#include <linux/audit.h>

#include "in_process/signals/cpu.hpp"

// The signal trampoline, to which handlers return. Its unwind rules lead into the interrupted code,
// through the ucontext_t at the stack pointer. They start a byte early, since unwinders look up the
// byte before a return address.
asm(R"(
    .macro sonde_saved_at register, offset
    # DW_CFA_expression: DW_OP_breg7 (rsp) offset
    .cfi_escape 0x10, \register, 3, 0x77, (\offset & 0x7f) | 0x80, \offset >> 7
    .endm

    .pushsection .text.hot.sonde_return_from_signal, "ax", @progbits
    .cfi_startproc simple
    .cfi_signal_frame
    # DW_CFA_def_cfa_expression: DW_OP_breg7 (rsp) 160, DW_OP_deref
    .cfi_escape 0x0f, 4, 0x77, 0xa0, 0x01, 0x06
    sonde_saved_at 8, 40
    sonde_saved_at 9, 48
    sonde_saved_at 10, 56
    sonde_saved_at 11, 64
    sonde_saved_at 12, 72
    sonde_saved_at 13, 80
    sonde_saved_at 14, 88
    sonde_saved_at 15, 96
    sonde_saved_at 5, 104
    sonde_saved_at 4, 112
    sonde_saved_at 6, 120
    sonde_saved_at 3, 128
    sonde_saved_at 1, 136
    sonde_saved_at 0, 144
    sonde_saved_at 2, 152
    sonde_saved_at 7, 160
    sonde_saved_at 16, 168
    nop
    .globl sonde_return_from_signal
    .hidden sonde_return_from_signal
    .type sonde_return_from_signal, @function
sonde_return_from_signal:
    movq $15, %rax
    syscall
    # A sample that finds the thread in this system call has the next address.
    nop
    .cfi_endproc
    .size sonde_return_from_signal, . - sonde_return_from_signal
    .popsection
)");

namespace sonde::in_process {

[[gnu::visibility("hidden")]] void return_from_signal() asm("sonde_return_from_signal");

namespace {

constexpr greg_t kCallSize = 2;

/// The `syscall` instruction leaves the next address in rcx, and the flags in r11.
bool has_left_kernel_for(const ucontext_t& context, greg_t address) noexcept {
    constexpr greg_t kResumeFlag = 1 << 16;
    const greg_t* registers = context.uc_mcontext.gregs;
    return registers[REG_RCX] == address &&
           ((registers[REG_R11] ^ registers[REG_EFL]) & ~kResumeFlag) == 0;
}

/// Reads the number from `mov $number, %eax; syscall`, which ends at `end`.
[[gnu::no_sanitize_address]] std::optional<long> number_before(greg_t end) noexcept {
    constexpr greg_t kSize = 5 + kCallSize;
    if ((end - 1) % 4096 < kSize - 1) return std::nullopt;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* code = reinterpret_cast<const uint8_t*>(end - kSize);
    if (code[0] != 0xb8 || code[3] != 0 || code[4] != 0) return std::nullopt;
    return code[1] | code[2] << 8;
}

}  // namespace

const CpuFacts kCpu{AUDIT_ARCH_X86_64, 2048, {5, 9}};

long enter_kernel(long number, const Arguments& arguments) noexcept {
    // No function may be called once the registers are set.
    const long* values = arguments.data();
    register long fourth asm("r10") = values[3];
    register long fifth asm("r8") = values[4];
    register long sixth asm("r9") = values[5];
    asm volatile("syscall"
                 : "+a"(number)
                 : "D"(values[0]), "S"(values[1]), "d"(values[2]), "r"(fourth), "r"(fifth),
                   "r"(sixth)
                 : "rcx", "r11", "memory");
    return number;
}

void add_restorer(KernelAction& action) noexcept {
    constexpr unsigned long kHasRestorer = 0x04000000;
    action.flags |= kHasRestorer;
    action.restorer = return_from_signal;
}

[[gnu::hot]] const ucontext_t* context_behind_handler(const ucontext_t& context) noexcept {
    // The arguments point into the kernel's frame: a return address, the context and the siginfo_t.
    constexpr greg_t kContextSize = offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t);
    const greg_t* registers = context.uc_mcontext.gregs;
    greg_t saved = registers[REG_RSP] + 8;
    if (registers[REG_RDX] != saved || registers[REG_RSI] != saved + kContextSize ||
        registers[REG_RDI] <= 0 || registers[REG_RDI] >= NSIG || registers[REG_RAX] != 0)
        return nullptr;
    return reinterpret_cast<const ucontext_t*>(saved);  // NOLINT(performance-no-int-to-ptr)
}

[[gnu::hot]] std::optional<FinishedCall> finished_call(const ucontext_t& context) noexcept {
    const greg_t* registers = context.uc_mcontext.gregs;
    if (!has_left_kernel_for(context, registers[REG_RIP])) return std::nullopt;
    return FinishedCall{number_before(registers[REG_RIP]),
                        {registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
                         registers[REG_R10], registers[REG_R8], registers[REG_R9]},
                        registers[REG_RAX]};
}

void repeat_call(ucontext_t& context, long number, long /*first_argument*/) noexcept {
    context.uc_mcontext.gregs[REG_RAX] = number;
    context.uc_mcontext.gregs[REG_RIP] -= kCallSize;
}

[[gnu::hot]] std::optional<long> restarted_call(const ucontext_t& context) noexcept {
    const greg_t* registers = context.uc_mcontext.gregs;
    if (!has_left_kernel_for(context, registers[REG_RIP] + kCallSize)) return std::nullopt;
    return registers[REG_RAX];
}

void finish_call(ucontext_t& context, long result) noexcept {
    context.uc_mcontext.gregs[REG_RAX] = result;
    context.uc_mcontext.gregs[REG_RIP] += kCallSize;
}

}  // namespace sonde::in_process
