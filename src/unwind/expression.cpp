// Signal-safe: no lock, allocation or system call.
#include <utility>

#include "base/byte_reader.hpp"
#include "unwind/frame.hpp"

namespace sonde::unwind {
namespace {

// DWARF 5, section 7.7.1.
enum Operation : uint8_t {
    kDeref = 0x06,
    kConst1u = 0x08,
    kConst1s = 0x09,
    kConst2u = 0x0a,
    kConst2s = 0x0b,
    kConst4u = 0x0c,
    kConst4s = 0x0d,
    kConst8u = 0x0e,
    kConst8s = 0x0f,
    kConstu = 0x10,
    kConsts = 0x11,
    kDup = 0x12,
    kDrop = 0x13,
    kOver = 0x14,
    kPick = 0x15,
    kSwap = 0x16,
    kAnd = 0x1a,
    kMinus = 0x1c,
    kMul = 0x1e,
    kNeg = 0x1f,
    kNot = 0x20,
    kOr = 0x21,
    kPlus = 0x22,
    kPlusUconst = 0x23,
    kShl = 0x24,
    kShr = 0x25,
    kShra = 0x26,
    kXor = 0x27,
    kBra = 0x28,
    kEq = 0x29,
    kGe = 0x2a,
    kGt = 0x2b,
    kLe = 0x2c,
    kLt = 0x2d,
    kNe = 0x2e,
    kSkip = 0x2f,
    kLit0 = 0x30,
    kLit31 = 0x4f,
    kBreg0 = 0x70,
    kBreg31 = 0x8f,
    kBregx = 0x92,
    kNoOperation = 0x96,
};

constexpr size_t kMaxDepth = 16;
constexpr int kMaxOperations = 256;

std::optional<uint64_t> combine(uint8_t operation, uint64_t a, uint64_t b) noexcept {
    auto signed_a = static_cast<int64_t>(a);
    auto signed_b = static_cast<int64_t>(b);
    switch (operation) {
        case kAnd: return a & b;
        case kMinus: return a - b;
        case kMul: return a * b;
        case kOr: return a | b;
        case kPlus: return a + b;
        case kShl: return b < 64 ? a << b : 0;
        case kShr: return b < 64 ? a >> b : 0;
        case kShra: return signed_a >> (b < 64 ? b : 63);
        case kXor: return a ^ b;
        case kEq: return a == b;
        case kGe: return signed_a >= signed_b;
        case kGt: return signed_a > signed_b;
        case kLe: return signed_a <= signed_b;
        case kLt: return signed_a < signed_b;
        case kNe: return a != b;
        default: return std::nullopt;
    }
}

/// Every fault fails the reader, which ends the run.
class Machine {
public:
    Machine(Bytes operations, Frame& frame) noexcept : code_(operations), frame_(frame) {}

    std::optional<uint64_t> run(std::optional<uint64_t> initial) noexcept {
        if (initial) push(initial);
        for (int i = 0; i < kMaxOperations && !code_.done(); i++) execute(code_.read<uint8_t>());
        uint64_t result = pop();
        return code_.ok() && code_.done() ? std::optional(result) : std::nullopt;
    }

private:
    void execute(uint8_t operation) noexcept {
        if (operation >= kLit0 && operation <= kLit31) return push(operation - kLit0);
        if (operation >= kBreg0 && operation <= kBreg31) return push_register(operation - kBreg0);
        switch (operation) {
            case kNoOperation: break;
            case kBregx: push_register(code_.uleb()); break;
            case kDeref: push(frame_.read(pop())); break;
            case kConst1u: push(code_.read<uint8_t>()); break;
            case kConst1s: push(code_.read<int8_t>()); break;
            case kConst2u: push(code_.read<uint16_t>()); break;
            case kConst2s: push(code_.read<int16_t>()); break;
            case kConst4u: push(code_.read<uint32_t>()); break;
            case kConst4s: push(code_.read<int32_t>()); break;
            case kConst8u:
            case kConst8s: push(code_.read<uint64_t>()); break;
            case kConstu: push(code_.uleb()); break;
            case kConsts: push(code_.sleb()); break;
            case kDup: pick(0); break;
            case kOver: pick(1); break;
            case kPick: pick(code_.read<uint8_t>()); break;
            case kDrop: pop(); break;
            case kNeg: push(0 - pop()); break;
            case kNot: push(~pop()); break;
            case kPlusUconst: push(pop() + code_.uleb()); break;
            case kSkip: jump(true); break;
            case kBra: jump(pop() != 0); break;
            default: execute_on_pair(operation);
        }
    }

    void execute_on_pair(uint8_t operation) noexcept {
        uint64_t top = pop();
        uint64_t below = pop();
        if (operation != kSwap) return push(combine(operation, below, top));
        push(top);
        push(below);
    }

    void jump(bool taken) noexcept {
        auto distance = code_.read<int16_t>();
        if (taken) code_.seek(code_.position() + distance);
    }

    void push_register(uint64_t number) noexcept {
        auto value = frame_.registers().get(number);
        auto offset = static_cast<uint64_t>(code_.sleb());
        push(value ? std::optional(*value + offset) : std::nullopt);
    }

    void pick(size_t back) noexcept {
        push(back < depth_ ? std::optional(values_[depth_ - 1 - back]) : std::nullopt);
    }

    void push(std::optional<uint64_t> value) noexcept {
        if (!value || depth_ == kMaxDepth) return code_.fail();
        values_[depth_++] = *value;
    }

    uint64_t pop() noexcept {
        if (depth_ > 0) return values_[--depth_];
        code_.fail();
        return 0;
    }

    ByteReader code_;
    Frame& frame_;
    std::array<uint64_t, kMaxDepth> values_{};
    size_t depth_ = 0;
};

}  // namespace

std::optional<uint64_t> evaluate(Bytes expressions, int32_t offset, std::optional<uint64_t> cfa,
                                 Frame& frame) noexcept {
    ByteReader reader(expressions);
    reader.seek(static_cast<uint64_t>(offset));
    Bytes operations = reader.block();
    return reader.ok() ? Machine(operations, frame).run(cfa) : std::nullopt;
}

}  // namespace sonde::unwind
