#pragma once

#include <array>

#include "base/registers.hpp"
#include "base/units.hpp"
#include "journal/walk_end.hpp"

namespace sonde::unwind {

using journal::WalkEnd;

/// Where the caller's value of one register is. CFA is the caller's stack pointer.
class Location {
public:
    enum class Kind : uint8_t {
        kSame,          // caller = current
        kUndefined,     // gone; for the return address, this frame is the root
        kAtOffset,      // caller = *(CFA + value)
        kOffset,        // caller = CFA + value
        kRegister,      // caller = registers[value]
        kAtExpression,  // caller = *(expression at value)
        kExpression,    // caller = expression at value
    };
    static constexpr int64_t kMaxValue = (1 << 28) - 1;

    constexpr Location() = default;
    constexpr Location(Kind kind, int32_t value) : bits_(value * 8 | raw(kind)) {}
    constexpr Kind kind() const { return static_cast<Kind>(bits_ & 7); }
    constexpr int32_t value() const { return bits_ >> 3; }

    bool operator==(const Location&) const = default;
    friend size_t hash_value(Location location) { return static_cast<uint32_t>(location.bits_); }

private:
    int32_t bits_ = 0;
};

/// How to get from a frame to its caller. Every unwind format compiles to this.
struct Rule {
    enum class Cfa : uint8_t {
        kInvalid,     // the unwind data is damaged here
        kRegister,    // CFA = registers[cfa_register] + cfa_value
        kExpression,  // CFA = expression at cfa_value
    };
    Cfa cfa = Cfa::kInvalid;
    uint8_t cfa_register = 0;
    uint8_t return_register = 0;
    /// The caller was interrupted, so its address is exact and its stack may be another one.
    bool signal_frame = false;
    int32_t cfa_value = 0;
    std::array<Location, kMaxRegisters> registers{};

    bool is_root() const {
        return cfa != Cfa::kInvalid &&
               registers[return_register].kind() == Location::Kind::kUndefined;
    }
    bool operator==(const Rule&) const = default;
};

/// The places where Go's runtime has left the stack that holds a frame's return address. The
/// frame's rule holds on that stack, and each value says how to find it.
enum class StackSwitch : uint8_t {
    kNone,
    kFramePointer,   // the frame pointer still points to the frame
    kCgoCall,        // asmcgocall has called C code, and has noted the way back at `cgo_slot`
    kAroundCgoCall,  // it is about to, or just has
    kSystemStack,    // the goroutine has the stack pointer
    kMoreStack,      // the goroutine has the caller's stack pointer and address
    kScheduler,      // no switch, but from here on the thread may have another goroutine
};

/// What is known about leaving the code at one address.
struct Recipe {
    enum class Basis : uint8_t {
        kUnmapped,      // no code is mapped there
        kFileMissing,   // a file is, but it cannot be read
        kNone,          // the code keeps no frame pointer and has no table
        kThrowing,      // the code may have overwritten its own return address with a handler's
        kPending,       // the tables have not been read yet, and a signal handler cannot read them
        kFramePointer,  // no table: `rule` follows the frame pointer
        kInstructions,  // no table: `rule` comes from the instructions around the address
        kTable,
    };
    Basis basis = Basis::kUnmapped;
    Rule rule;
    /// The rule's expressions are offsets into this: each a length, then DWARF operations.
    Bytes expressions;
    /// It is for JIT code, whose instructions have not been looked at.
    bool is_generated = false;
    /// The frame pointer points to this frame, although the rule does not start from it.
    bool has_frame_record = false;
    StackSwitch stack_switch = StackSwitch::kNone;
    /// An offset from the stack pointer. The goroutine is in the word above, or on arm64 below.
    uint8_t cgo_slot = 0;
};

}  // namespace sonde::unwind
