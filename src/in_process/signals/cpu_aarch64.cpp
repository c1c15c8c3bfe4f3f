#include <linux/audit.h>

#include "in_process/signals/cpu.hpp"

namespace sonde::in_process {
namespace {

constexpr uint64_t kCallSize = 4;

/// The number of the call, if `svc #0` lies at `address`, which is in or next to the running code.
[[gnu::no_sanitize_address]] std::optional<long> call_at(const ucontext_t& context,
                                                         uint64_t address) noexcept {
    constexpr uint32_t kSupervisorCall = 0xd4000001;
    uint64_t number = context.uc_mcontext.regs[8];
    if (number >= CallSet::kSize || address / 4096 != context.uc_mcontext.pc / 4096 ||
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        *reinterpret_cast<const uint32_t*>(address) != kSupervisorCall)
        return std::nullopt;
    return static_cast<long>(number);
}

}  // namespace

const CpuFacts kCpu{AUDIT_ARCH_AARCH64, 5120, {5, 16}};

long enter_kernel(long number, const Arguments& arguments) noexcept {
    // No function may be called once the registers are set.
    const long* values = arguments.data();
    register long call asm("x8") = number;
    register long first asm("x0") = values[0];
    register long second asm("x1") = values[1];
    register long third asm("x2") = values[2];
    register long fourth asm("x3") = values[3];
    register long fifth asm("x4") = values[4];
    register long sixth asm("x5") = values[5];
    asm volatile("svc #0"
                 : "+r"(first)
                 : "r"(call), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
                 : "memory");
    return first;
}

// The kernel uses the vDSO's signal trampoline, which unwinders recognize.
void add_restorer(KernelAction&) noexcept {}

[[gnu::hot]] const ucontext_t* context_behind_handler(const ucontext_t& context) noexcept {
    // With SA_SIGINFO the arguments point into the kernel's frame: the siginfo_t and the context.
    const auto& registers = context.uc_mcontext.regs;
    uint64_t saved = context.uc_mcontext.sp + sizeof(siginfo_t);
    if (registers[2] != saved || registers[1] != context.uc_mcontext.sp || registers[0] == 0 ||
        registers[0] >= NSIG)
        return nullptr;
    return reinterpret_cast<const ucontext_t*>(saved);  // NOLINT(performance-no-int-to-ptr)
}

[[gnu::hot]] std::optional<FinishedCall> finished_call(const ucontext_t& context) noexcept {
    auto number = call_at(context, context.uc_mcontext.pc - kCallSize);
    if (!number) return std::nullopt;
    FinishedCall call{.number = number,
                      .result = static_cast<long>(context.uc_mcontext.regs[0]),
                      .has_first_argument = false};
    for (size_t i = 1; i < call.arguments.size(); i++)
        call.arguments[i] = static_cast<long>(context.uc_mcontext.regs[i]);
    return call;
}

void repeat_call(ucontext_t& context, long /*number*/, long first_argument) noexcept {
    context.uc_mcontext.regs[0] = static_cast<uint64_t>(first_argument);
    context.uc_mcontext.pc -= kCallSize;
}

[[gnu::hot]] std::optional<long> restarted_call(const ucontext_t& context) noexcept {
    return call_at(context, context.uc_mcontext.pc);
}

void finish_call(ucontext_t& context, long result) noexcept {
    context.uc_mcontext.regs[0] = static_cast<uint64_t>(result);
    context.uc_mcontext.pc += kCallSize;
}

}  // namespace sonde::in_process
