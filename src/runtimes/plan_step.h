// The instructions of a capture plan, which a BPF program runs too. It is both C and C++.
#pragma once

// NOLINTBEGIN(modernize-use-using): C has no `using`.
#ifdef __cplusplus
namespace sonde::runtimes {
#endif

enum {
    kMaxPlanSteps = 128,
    kPlanRegisterCount = 16,
    /// The most that kCopy copies.
    kMaxPlanBlock = 4096,
    /// How much of a block kDigest looks at.
    kMaxDigestedSize = 96,
};

/// The first register always reads as 0, and the next two begin with the thread's own. The fourth
/// has the plan's result when that finishes, or is stopped for taking too long.
enum {
    kZeroRegister,
    kThreadPointerRegister,
    kStackPointerRegister,
    kResultRegister,
    kFirstFreeRegister,
};

/// `a` and `b` are the step's two registers. A word that cannot be read counts as 0.
enum PlanOperation {
    kFinish,
    kSet,           // a = b + number
    kAdd,           // a += b * number
    kLoad,          // a = the word at b + number
    kCopy,          // copies `size` bytes from b + number, which become the block
    kCopyDownward,  // the same, and some bytes below, where the next such block is likely to be
    kCopyUpward,    // the same, with bytes above
    kCopyRange,     // copies b bytes from a, and uses up both registers
    kField,         // a = the word at offset `size` of the block, & number
    kDigest,        // a = b, mixed with the block that kCopy has made
    kJumpIfEqual,   // to step `size`, if a == b
    kJumpIfBelow,   // to step `size`, if a < b + number
    kJumpIfSeen,    // to step `size`, if an earlier sample of the process has had b for the key a
    kRecall,        // a = what an earlier sample of the thread has remembered, or any other number
    kRemember,      // remembers a
    kWakeRecorder,  // it must soon read more of the process's memory
};

typedef struct {
    unsigned char operation;
    unsigned char a;
    unsigned char b;
    unsigned size;
    unsigned long long number;
} PlanStep;

#ifdef __cplusplus
}  // namespace sonde::runtimes
#endif
// NOLINTEND(modernize-use-using)
