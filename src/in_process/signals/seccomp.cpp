#include "in_process/signals/seccomp.hpp"

#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <optional>

#include "in_process/signals/cpu.hpp"

namespace sonde::in_process {
namespace {

/// Runs a classic BPF filter on a system call whose arguments are only partly known. Where a jump
/// depends on an unknown value, it follows both branches.
class FilterEvaluator {
public:
    FilterEvaluator(std::span<const sock_filter> filter, long number,
                    std::span<const long> known) noexcept
        : filter_(filter), number_(number), known_(known) {}

    Verdict run() noexcept { return run_from(0, {}, 0); }

private:
    using Value = std::optional<uint32_t>;
    struct State {
        Value accumulator = 0;
        Value index = 0;
    };

    /// A word of `seccomp_data`.
    Value load(uint32_t offset) const noexcept {
        if (offset == offsetof(seccomp_data, nr)) return static_cast<uint32_t>(number_);
        if (offset == offsetof(seccomp_data, arch)) return kCpu.audit_arch;
        size_t argument = (offset - offsetof(seccomp_data, args)) / sizeof(uint64_t);
        if (argument >= known_.size()) return std::nullopt;
        return static_cast<uint32_t>(static_cast<uint64_t>(known_[argument]) >> (offset % 8 * 8));
    }

    static Value compute(uint16_t code, Value left, Value right) noexcept {
        if (!left || !right) return std::nullopt;
        switch (BPF_OP(code)) {
            case BPF_ADD: return *left + *right;
            case BPF_SUB: return *left - *right;
            case BPF_AND: return *left & *right;
            case BPF_OR: return *left | *right;
            case BPF_XOR: return *left ^ *right;
            case BPF_LSH: return *left << (*right % 32);
            case BPF_RSH: return *left >> (*right % 32);
            default: return std::nullopt;
        }
    }

    static bool compare(uint16_t code, uint32_t left, uint32_t right) noexcept {
        switch (BPF_OP(code)) {
            case BPF_JEQ: return left == right;
            case BPF_JGT: return left > right;
            case BPF_JGE: return left >= right;
            default: return (left & right) != 0;
        }
    }

    static Verdict verdict_of(Value result) noexcept {
        uint32_t action = result.value_or(SECCOMP_RET_KILL) & SECCOMP_RET_ACTION_FULL;
        if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG) return Verdict::kAllows;
        // An error number of 0 would make a call that was not made look like a success.
        return action == SECCOMP_RET_ERRNO && result != action ? Verdict::kRefuses
                                                               : Verdict::kForbids;
    }

    // NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it.
    Verdict run_from(size_t next, State state, int depth) noexcept {
        constexpr int kMaxDepth = 32;
        Verdict worst = Verdict::kAllows;
        while (next < filter_.size() && depth < kMaxDepth && steps_left_-- > 0) {
            auto [code, if_true, if_false, constant] = filter_[next++];
            Value operand = BPF_SRC(code) == BPF_X ? state.index : constant;
            // Scratch memory counts as unknown.
            Value loaded = BPF_MODE(code) == BPF_ABS   ? load(constant)
                           : BPF_MODE(code) == BPF_IMM ? Value(constant)
                                                       : std::nullopt;
            switch (BPF_CLASS(code)) {
                case BPF_LD: state.accumulator = loaded; break;
                case BPF_LDX: state.index = loaded; break;
                case BPF_ALU: state.accumulator = compute(code, state.accumulator, operand); break;
                case BPF_MISC:
                    if (BPF_MISCOP(code) == BPF_TAX) state.index = state.accumulator;
                    state.accumulator = state.index;
                    break;
                case BPF_JMP:
                    if (BPF_OP(code) == BPF_JA) {
                        next += constant;
                    } else if (state.accumulator && operand) {
                        next += compare(code, *state.accumulator, *operand) ? if_true : if_false;
                    } else {
                        worst = std::max(worst, run_from(next + if_true, state, depth + 1));
                        if (worst == Verdict::kForbids) return worst;
                        next += if_false;
                    }
                    break;
                case BPF_RET:
                    return std::max(
                        worst, verdict_of(BPF_RVAL(code) == BPF_A ? state.accumulator : constant));
                default: break;
            }
        }
        return Verdict::kForbids;
    }

    std::span<const sock_filter> filter_;
    long number_;
    std::span<const long> known_;
    int steps_left_ = 4 * BPF_MAXINSNS;
};

}  // namespace

Verdict judge(std::span<const sock_filter> filter, long number,
              std::span<const long> known) noexcept {
    return FilterEvaluator(filter, number, known).run();
}

CallSet forbidden_by(std::span<const sock_filter> filter) noexcept {
    // Filters often allow these for some arguments only. The sizes and addresses are examples.

    constexpr std::array<long, 4> kMap{0, 4096, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK};
    constexpr std::array<long, 3> kProtect{4096, 4096, PROT_NONE};
    CallSet calls;
    for (long number = 0; number < CallSet::kSize; number++) {
        std::span<const long> known;

        if (number == SYS_mmap) known = kMap;
        if (number == SYS_mprotect) known = kProtect;
        // These two calls must not fail, so even a filter that returns an error forbids them.
        Verdict harmless = number == SYS_rt_sigreturn || number == SYS_timer_delete
                               ? Verdict::kAllows
                               : Verdict::kRefuses;
        if (judge(filter, number, known) > harmless) calls.add(number);
    }
    return calls;
}

}  // namespace sonde::in_process
