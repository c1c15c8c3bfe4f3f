#pragma once

#include <array>

#include "base/units.hpp"

namespace sonde::unwind {

/// Registers go by their DWARF numbers. Higher ones, such as vector registers, never lead to a
/// caller.
constexpr size_t kMaxRegisters = 33;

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
};

/// Why a walk stopped. The values are stored in journals.
enum class End : uint8_t {
    kRoot = 0,
    kStackCopy = 1,
    kNoUnwindInfo = 2,
    kBadUnwindInfo = 3,
    kUnmappedCode = 4,
    kFileMissing = 5,
    kTooManyFrames = 6,
    kMappingsLost = 7,
    kUnsupportedCpu = 8,
    kRegisterMissing = 9,
    kThrowing = 10,
    kPending = 11,
    kWaitUnseen = 12,
    kOutOfStep = 13,
    kNoFramePointer = 14,
    kNoCallGraph = 15,
    // The rest say why there was no sample at all.
    kBetweenSamples = 16,  // the thread ended, or the recording did, before the next one
    kNoHarmlessStop = 17,
    kSandboxed = 18,
    kNotPermitted = 19,
    kNoRoom = 20,
    kSignalBlocked = 21,
    kInKernel = 22,
};

constexpr End kLastEnd = End::kInKernel;

/// Whether the stack stands for time that was measured, and not sampled.
constexpr bool is_unsampled(End end) { return end >= End::kBetweenSamples; }

/// The CAUSE in "[cut: CAUSE]".
constexpr std::string_view describe(End end) {
    switch (end) {
        case End::kRoot: return "root";
        case End::kStackCopy: return "deeper than the stack copy";
        case End::kNoUnwindInfo: return "no unwind info";
        case End::kBadUnwindInfo: return "bad unwind info";
        case End::kUnmappedCode: return "unmapped code";
        case End::kFileMissing: return "file changed or unreadable";
        case End::kTooManyFrames: return "too many frames";
        case End::kMappingsLost: return "mappings lost";
        case End::kRegisterMissing: return "needs an unsampled register";
        case End::kThrowing: return "exception in flight";
        case End::kWaitUnseen: return "wait not seen";
        case End::kOutOfStep: return "native frames do not fit Ruby's";
        case End::kNoFramePointer: return "no frame pointer";
        case End::kNoCallGraph: return "no call graph";
        case End::kBetweenSamples: return "ended before its next sample";
        case End::kNoHarmlessStop: return "a stop could do harm";
        case End::kSandboxed: return "its sandbox may forbid sampling";
        case End::kNotPermitted: return "no permission to sample";
        case End::kNoRoom: return "no room for the sample";
        case End::kSignalBlocked: return "the sampling signal is blocked";
        case End::kInKernel: return "in the kernel, where a stop could do harm";
        case End::kPending: return "library not read yet";
        case End::kUnsupportedCpu: return "unsupported instruction set";
    }
    return "unknown cause";
}

}  // namespace sonde::unwind
