// What the BPF programs and the recorder exchange. It is both C and C++.
#pragma once

#include <linux/types.h>

#include "runtimes/plan_step.h"

// NOLINTBEGIN(modernize-use-using): C has no `using`.
#ifdef __cplusplus
namespace sonde::engines::bpf {
using runtimes::kMaxPlanSteps;
using runtimes::PlanStep;
#endif

enum {
    /// PID_MAX_LIMIT, above which no setting of kernel.pid_max goes.
    kPidLimit = 1 << 22,
    /// Memory is copied in aligned blocks of this size, which is the smallest that a page can have.
    kBlockSize = 4096,
    kMaxStretches = 32,
    kMaxKernelFrames = 127,
    kSeenCodeSize = 1024,
    kPlanNoteCount = 1 << 15,
    kLastWaitsSize = 4096,
};

/// The start of the kernel's pt_regs, whose layout is part of ptrace's interface.
#if defined(__x86_64__) || defined(SONDE_TARGET_x86_64)
enum {
    kRegisterCount = 21,
    kGoroutineRegister = 1,
    kFramePointer = 4,
    kFourthArgument = 7,
    kThirdArgument = 12,
    kSecondArgument = 13,
    kFirstArgument = 14,
    kCallNumber = 15,
    kInstructionPointer = 16,
    kCodeSegment = 17,
    kStackPointer = 19,
};
#else
enum {
    kRegisterCount = 36,
    kSecondArgument = 1,
    kThirdArgument = 2,
    kFourthArgument = 3,
    kGoroutineRegister = 28,
    kFramePointer = 29,
    kStackPointer = 31,
    kInstructionPointer = 32,
    kProcessorState = 33,
    kFirstArgument = 34,
    /// Only its lower half.
    kCallNumber = 35,
};
#endif

/// Memory that both sides have mapped.
typedef struct {
    /// The kernel's address of the recorder's pid namespace, and how deeply that is nested. All
    /// pids here are those of that namespace.
    __u64 pid_namespace;
    __u64 pid_level;
    /// Whether to sample every process that the events see, and not only `targets`.
    __u32 samples_all;
    /// The events see only a cgroup, while tracepoints see everything.
    __u32 is_of_cgroup;
    /// Whether `on_switch_tracepoint` is to report anything now.
    __u32 reports_switches;
    /// Set by the recorder before it waits, and cleared by the program that wakes it.
    __u32 is_asleep;
    __u64 ring_size;
    /// The most bytes to copy of one stack.
    __u64 max_copy;
    /// A sample that costs N times this many bytes is taken at one in N interrupts.
    __u64 copy_budget;
    /// The intervals for which the ring had no room at all.
    __u64 lost;
    /// The same for context switches.
    __u64 lost_switches;
    /// Whether to wake the recorder for the first sample in code that it may not have opened yet.
    __u64 announces_code;
    /// Hashes of the programs that have had such a sample, each with the extent of its code.
    __u32 seen_code[kSeenCodeSize];
    /// What plans have seen or remembered, by a hash of its key. An entry may replace another.
    __u64 plan_notes[kPlanNoteCount];
    /// Whenever it changes, plans have seen nothing.
    __u64 plan_epoch;
    /// By a hash of its tid, when a thread last left the CPU.
    __u64 last_waits[kLastWaitsSize];
    /// One bit for each pid.
    __u64 targets[kPidLimit / 64];
} Shared;

enum SampleFlag {
    kOfWait = 1,
    kInKernel = 2,
    /// The ring was nearly full, so the record ends after its head.
    kNoRoom = 4,
    /// A kernel thread has no registers or memory of a program.
    kHasUserPart = 8,
    kIs32Bit = 16,
    /// A limit has ended the copy before the end of the stack.
    kIsLimited = 32,
    kIsExiting = 64,
    /// It still runs the program from which it was forked.
    kIsBeforeExec = 128,
    /// The record is no sample. After its head it has pieces of memory that a plan has copied for
    /// the CPU's next sample.
    kOfPieces = 256,
    /// Its plan has asked for the recorder.
    kIsUrgent = 512,
    /// The record is a WakeUpRecord.
    kOfWakeUp = 1024,
    /// The record is a SwitchRecord.
    kOfSwitch = 2048,
    /// The thread that leaves the CPU is still ready to run.
    kIsPreempted = 4096,
};

/// How the end of a stack was found, where no runtime had it on record.
enum StackBound {
    kKnownEnd,
    kThreadPointer,  // the C library puts a thread's own data just above its stack
    kLearntEnd,      // from `PageKey`
    kFirstAbsentPage,
};

typedef struct {
    __u64 time;
    __u32 pid;
    __u32 tid;
    __u32 cpu;
    __u32 flags;
    /// How many intervals it stands for, or how many waits.
    __u32 weight;
    __u32 bound;
} SampleHead;

/// The head is about the woken thread.
typedef struct {
    SampleHead head;
    /// The word that it waited on, or 0.
    __u64 futex;
    /// Both are 0 unless a thread of a target has woken it.
    __u32 waker_pid;
    __u32 waker_tid;
    /// Whether a program has woken it, which may be one that is not recorded.
    __u32 is_by_program;
    __u32 is_by_signal;
} WakeUpRecord;

/// The head is about the thread that leaves the CPU. The ids of one that is no target's are 0.
typedef struct {
    SampleHead head;
    __u32 next_pid;
    __u32 next_tid;
} SwitchRecord;

/// Memory that was copied without a gap. `offset` counts from the start of the record.
typedef struct {
    __u64 address;
    __u32 offset;
    __u32 size;
} Stretch;

/// The bytes follow it, padded to whole words.
typedef struct {
    __u64 address;
    __u64 size;
} Piece;

/// What the recorder stores for a process that has a runtime.
typedef struct {
    /// Not 0, and different for each.
    __u64 id;
    PlanStep steps[kMaxPlanSteps];
} Plan;

/// A record of the ring. The kernel's frames follow it, and then the bytes of the stretches.
typedef struct {
    SampleHead head;
    __u64 registers[kRegisterCount];
    __u64 thread_pointer;
    /// The stack that `head.bound` is about, from its stack pointer to the end of its copy.
    __u64 stack_start;
    __u64 stack_end;
    /// Of the plan that has run, or 0.
    __u64 plan_id;
    __u64 plan_result;
    __u32 kernel_frame_count;
    __u32 stretch_count;
    Stretch stretches[kMaxStretches];
} Sample;

/// The key under which the recorder stores where a stack ends, once it has walked that stack.
typedef struct {
    /// The stack pointer, divided by kBlockSize.
    __u64 block;
    __u64 thread_pointer;
    __u64 pid;
} PageKey;

/// What the recorder has learnt about a process's stacks. Zero means the default.
typedef struct {
    /// A thread pointer that is further above the stack pointer belongs to another stack.
    __u32 thread_reach;
    /// A stack of unknown size is copied for `least` bytes, and then up to its first absent page or
    /// `most` bytes.
    __u32 least;
    __u32 most;
    /// Its stacks are freed and laid out anew, so that the ends under `PageKey` do not hold.
    __u32 reuses_stacks;
} ProcessHints;

enum {
    kDefaultGuess = 1 << 20,
    kLargestCopy = 8 << 20,
    /// Copying this much for each millisecond takes about 2% of the time.
    kBytesPerMillisecond = 512 << 10,
};

#ifdef __cplusplus
}  // namespace sonde::engines::bpf
#endif
// NOLINTEND(modernize-use-using)
