// Signal-safe: no lock, allocation or system call.
#include "base/byte_reader.hpp"
#include "unwind/cfi.hpp"

namespace sonde::unwind {
namespace {

using Kind = Location::Kind;

// DWARF 5, section 7.24. The first three carry an operand in their low six bits.
enum Opcode : uint8_t {
    kAdvanceLoc = 0x40,
    kOffset = 0x80,
    kRestore = 0xc0,
    kNop = 0x00,
    kAdvanceLoc1 = 0x02,
    kAdvanceLoc2 = 0x03,
    kAdvanceLoc4 = 0x04,
    kOffsetExtended = 0x05,
    kRestoreExtended = 0x06,
    kUndefined = 0x07,
    kSameValue = 0x08,
    kRegister = 0x09,
    kRememberState = 0x0a,
    kRestoreState = 0x0b,
    kDefCfa = 0x0c,
    kDefCfaRegister = 0x0d,
    kDefCfaOffset = 0x0e,
    kDefCfaExpression = 0x0f,
    kExpression = 0x10,
    kOffsetExtendedSigned = 0x11,
    kDefCfaSigned = 0x12,
    kDefCfaOffsetSigned = 0x13,
    kValOffset = 0x14,
    kValOffsetSigned = 0x15,
    kValExpression = 0x16,
    kNegateReturnSigningWithPc = 0x2c,
    kNegateReturnSigning = 0x2d,
    kGnuArgsSize = 0x2e,
};

/// Compilers use one.
constexpr size_t kMaxRememberedStates = 8;

class Interpreter {
public:
    Interpreter(const Fde& fde, RowSink& sink) : fde_(fde), sink_(sink) {}

    void run() {
        state_.rule.signal_frame = fde_.signal_frame;
        state_.rule.return_register = register_number(fde_.return_register);
        if (reader_.ok()) execute(fde_.initial_instructions);
        initial_ = state_.rule;
        if (reader_.ok()) execute(fde_.instructions);
        if (offset_ < fde_.range.size) sink_.add_row(offset_, reader_.ok() ? state_.rule : Rule{});
    }

private:
    struct State {
        Rule rule;
        /// Kept while the CFA is an expression, since hand-written code switches back by naming
        /// only the register.
        int32_t cfa_offset = 0;
    };

    void execute(Bytes instructions) {
        instructions_ = instructions;
        reader_ = ByteReader(instructions);
        while (!reader_.done() && offset_ < fde_.range.size) {
            auto opcode = reader_.read<uint8_t>();
            uint8_t operand = opcode & 0x3f;
            switch (opcode & 0xc0) {
                case kAdvanceLoc: advance(operand); break;
                case kOffset: set(operand, Kind::kAtOffset, factored(false)); break;
                case kRestore: restore(operand); break;
                default: execute_plain(opcode);
            }
        }
    }

    void execute_plain(uint8_t opcode) {
        switch (opcode) {
            // Signatures are removed from every return address.
            case kNegateReturnSigning:
            case kNegateReturnSigningWithPc:
            case kNop: break;
            case kGnuArgsSize: reader_.uleb(); break;
            case kAdvanceLoc1: advance(reader_.read<uint8_t>()); break;
            case kAdvanceLoc2: advance(reader_.read<uint16_t>()); break;
            case kAdvanceLoc4: advance(reader_.read<uint32_t>()); break;
            case kRememberState:
                if (depth_ == kMaxRememberedStates) return reader_.fail();
                remembered_[depth_++] = state_;
                break;
            case kRestoreState:
                if (depth_ == 0) return reader_.fail();
                state_ = remembered_[--depth_];
                break;
            case kDefCfaOffset: set_cfa_offset(unsigned_operand()); break;
            case kDefCfaOffsetSigned: set_cfa_offset(factored(true)); break;
            case kDefCfaExpression:
                state_.rule.cfa = Rule::Cfa::kExpression;
                state_.rule.cfa_register = 0;
                state_.rule.cfa_value = narrow(expression());
                break;
            default: execute_on_register(opcode, reader_.uleb());
        }
    }

    void execute_on_register(uint8_t opcode, uint64_t target) {
        switch (opcode) {
            case kOffsetExtended: set(target, Kind::kAtOffset, factored(false)); break;
            case kOffsetExtendedSigned: set(target, Kind::kAtOffset, factored(true)); break;
            case kValOffset: set(target, Kind::kOffset, factored(false)); break;
            case kValOffsetSigned: set(target, Kind::kOffset, factored(true)); break;
            case kRestoreExtended: restore(target); break;
            case kUndefined: set(target, Kind::kUndefined, 0); break;
            case kSameValue: set(target, Kind::kSame, 0); break;
            case kRegister: set(target, Kind::kRegister, unsigned_operand()); break;
            case kExpression: set(target, Kind::kAtExpression, expression()); break;
            case kValExpression: set(target, Kind::kExpression, expression()); break;
            case kDefCfa: set_cfa(target, unsigned_operand()); break;
            case kDefCfaSigned: set_cfa(target, factored(true)); break;
            case kDefCfaRegister: set_cfa(target, state_.cfa_offset); break;
            default: reader_.fail();
        }
    }

    void advance(uint32_t steps) {
        uint64_t distance = uint64_t{steps} * static_cast<uint32_t>(fde_.code_alignment);
        if (distance != 0) sink_.add_row(offset_, state_.rule);
        offset_ += distance;
    }

    void set(uint64_t target, Kind kind, int64_t value) {
        if (target < kMaxRegisters) state_.rule.registers[target] = {kind, narrow(value)};
    }

    void restore(uint64_t target) {
        if (target < kMaxRegisters) state_.rule.registers[target] = initial_.registers[target];
    }

    void set_cfa(uint64_t base, int64_t offset) {
        state_.rule.cfa = Rule::Cfa::kRegister;
        state_.rule.cfa_register = register_number(base);
        set_cfa_offset(offset);
    }

    void set_cfa_offset(int64_t offset) {
        state_.cfa_offset = narrow(offset);
        if (state_.rule.cfa == Rule::Cfa::kRegister) state_.rule.cfa_value = state_.cfa_offset;
    }

    int64_t unsigned_operand() { return static_cast<int64_t>(reader_.uleb()); }
    int64_t expression() {
        size_t start = reader_.position();
        reader_.block();
        return reader_.ok()
                   ? sink_.add_expression(instructions_.subspan(start, reader_.position() - start))
                   : 0;
    }
    int64_t factored(bool is_signed) {
        return int64_t{narrow(is_signed ? reader_.sleb() : unsigned_operand())} *
               narrow(fde_.data_alignment);
    }

    int32_t narrow(int64_t value) {
        if (value >= -Location::kMaxValue && value <= Location::kMaxValue) {
            return static_cast<int32_t>(value);
        }
        reader_.fail();
        return 0;
    }

    uint8_t register_number(uint64_t number) {
        if (number < kMaxRegisters) return static_cast<uint8_t>(number);
        reader_.fail();
        return 0;
    }

    const Fde& fde_;
    RowSink& sink_;
    Bytes instructions_;
    ByteReader reader_{{}};
    uint64_t offset_ = 0;
    State state_;
    Rule initial_;
    std::array<State, kMaxRememberedStates> remembered_;
    size_t depth_ = 0;
};

}  // namespace

void run_instructions(const Fde& fde, RowSink& sink) { Interpreter(fde, sink).run(); }

}  // namespace sonde::unwind
