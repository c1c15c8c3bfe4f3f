#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "debugger/detour_code.hpp"
#include "os/clock.hpp"

namespace sonde::debugger {
namespace {

/// The kernel aborts a restartable sequence only if the thread resumes inside it.
bool is_in_restartable_sequence(uint32_t tid, Address instruction) {
    struct {
        Address area = 0;
        std::array<uint32_t, 4> rest{};
    } configuration;
    constexpr auto kGetConfiguration = static_cast<__ptrace_request>(0x420f);
    if (::ptrace(kGetConfiguration, tid, sizeof configuration, &configuration) <= 0) return false;
    // The area's second word points to a descriptor of flags, a start and a length.
    std::array<uint64_t, 2> area{};
    std::array<uint64_t, 3> sequence{};
    return peek_memory(tid, configuration.area, std::as_writable_bytes(std::span(area))) &&
           peek_memory(tid, area[1], std::as_writable_bytes(std::span(sequence))) &&
           instruction - sequence[1] < sequence[2];
}

/// The registers that the kernel would resume the thread with if no handler runs.
user_regs_struct as_resumed(user_regs_struct r) {
    constexpr int64_t kFirstRestart = -512;
    constexpr int64_t kRestartFromBlock = -516;
    auto result = static_cast<int64_t>(r.rax);
    if (static_cast<int64_t>(r.orig_rax) < 0 || result > kFirstRestart ||
        result < kRestartFromBlock)
        return r;
    r.rax = result == kRestartFromBlock ? SYS_restart_syscall : r.orig_rax;
    r.rip -= detour::kCallSize;
    return r;
}

/// Lets the thread run to its next ptrace stop, and returns the stop's status. Returns 0 if the
/// thread exits, or gets no CPU for a long time, as in a frozen cgroup.
int run_to_next_stop(uint32_t tid) {
    constexpr Nanoseconds kSpinFor = kMillisecond / 20;
    constexpr Nanoseconds kPatience = kSecond;
    if (::ptrace(PTRACE_SYSCALL, tid, nullptr, 0) != 0) return 0;
    for (Nanoseconds start = monotonic_now(), now = start; now < start + kPatience;
         now = monotonic_now()) {
        siginfo_t info{};
        if (::waitid(P_PID, tid, &info, WSTOPPED | WEXITED | __WALL | WNOHANG | WNOWAIT) != 0 ||
            is_exit(info))
            return 0;
        if (info.si_pid != 0) return info.si_status;
        if (now > start + kSpinFor) ::usleep(20);
    }
    return 0;
}

}  // namespace

bool run_to_end_of_call(uint32_t tid) { return run_to_next_stop(tid) == kCallStop; }

std::optional<Injection> Injection::begin(uint32_t tid) {
    std::optional<Tracee> tracee = Tracee::of(tid);
    if (!tracee || !tracee->is_64_bit()) return std::nullopt;
    const user_regs_struct& r = tracee->registers();
    std::vector<Address> places = detour::find_places(tid, 1);
    if (places.empty() || is_in_restartable_sequence(tid, r.rip)) return std::nullopt;
    Injection injection(*tracee);
    injection.detour_ = places[0];
    // No other thread uses the word below the stack pointer, and a signal's frame spares it.
    injection.output_ = r.rsp - sizeof(uint64_t);
    uint64_t& word = injection.saved_output_;
    if (!peek_memory(tid, injection.output_, std::as_writable_bytes(std::span(&word, 1))) ||
        !detour::write_restoring(tid, places[0], as_resumed(r), word))
        return std::nullopt;
    return injection;
}

Address Injection::constant(std::span<const std::byte> data) const {
    Address place = detour_ + detour::kCodeSize;
    poke_memory(tracee_.tid(), place, data.first(std::min(data.size(), kMostData)));
    return place;
}

uint64_t Injection::read_output() const {
    uint64_t word = 0;
    peek_memory(tracee_.tid(), output_, std::as_writable_bytes(std::span(&word, 1)));
    return word;
}

bool Injection::step() {
    int status = run_to_next_stop(tracee_.tid());
    if (status != kCallStop) outcome_ = {.other_stop = status, .is_stopped = status != 0};
    return status == kCallStop;
}

std::optional<int64_t> Injection::call(int64_t number, std::array<uint64_t, 4> arguments) {
    if (outcome_.other_stop != 0 || !outcome_.is_stopped) return std::nullopt;
    detour::enter(tracee_, detour_, number,
                  {arguments[0], arguments[1], arguments[2], arguments[3], 0});
    // The thread stops at the system call's entry, and again at its exit.
    for (int stops = 0; stops < 2; stops++) {
        if (!step()) return std::nullopt;
    }
    std::optional<Tracee> after = Tracee::of(tracee_.tid());
    return after ? std::optional(static_cast<int64_t>(after->registers().rax)) : std::nullopt;
}

Injection::Outcome Injection::finish() {
    if (!outcome_.is_stopped) return outcome_;
    // This order leaves the thread in a valid state if we are killed at any point.
    poke_memory(tracee_.tid(), output_, std::as_bytes(std::span(&saved_output_, 1)));
    tracee_.store();
    detour::erase(tracee_.tid(), detour_);
    return outcome_;
}

}  // namespace sonde::debugger
