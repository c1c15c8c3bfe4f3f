#pragma once

#include <cstdint>
#include <string_view>

namespace sonde::journal {

/// Why a walk stopped. The values are stored in journals.
enum class WalkEnd : uint8_t {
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
    // Values from 16 to 31 say why there was no sample at all.
    kBetweenSamples = 16,  // the thread ended, or the recording did, before the next one
    kNoHarmlessStop = 17,
    kSandboxed = 18,
    kNotPermitted = 19,
    kNoSpace = 20,
    kSignalBlocked = 21,
    kInKernel = 22,
    kThrottled = 23,
    kStarting = 24,     // a process was being created or loaded, before its timers existed
    kUnseen = 25,       // only the system's total for the whole recording has this time
    kByChance = 26,     // samples could fall anywhere in this time, and too few did
    kPaused = 27,       // the program asked for this time to be left out, so it gets no stack
    kShortBursts = 28,  // next to context switches, which a timer of the whole CPU often misses
    // More causes of cuts.
    kBelowStackPointer = 32,  // the frame keeps data in the red zone, which perf does not copy
    kOtherStack = 33,         // the callers are on a stack that the sample has no copy of
    kMayLackFrames = 34,      // the next caller that can be found may not be the direct one
    kPageAbsent = 35,         // a page of the stack was swapped out, or not yet mapped in a child
    kUnpaired = 36,           // the calls of an interpreter do not fit the native frames
    kFramesUnreadable = 37,   // an interpreter's outer frames could not be read
    // A file names a cause that this version does not know.
    kUnknown = 255,
};

/// Whether the stack stands for time that was measured, and not sampled.
constexpr bool is_unsampled(WalkEnd end) {
    return end >= WalkEnd::kBetweenSamples && end < WalkEnd::kBelowStackPointer;
}

/// Whether the walk needed memory that it could not read. Over a copy of the stack, this means that
/// a walk of the thread's own memory would get further.
constexpr bool lacks_memory(WalkEnd end) {
    return end == WalkEnd::kStackCopy || end == WalkEnd::kBelowStackPointer ||
           end == WalkEnd::kOtherStack || end == WalkEnd::kPageAbsent;
}

/// The CAUSE in "[cut: CAUSE]".
constexpr std::string_view describe(WalkEnd end) {
    switch (end) {
        case WalkEnd::kRoot: return "root";
        case WalkEnd::kStackCopy: return "deeper than the stack copy";
        case WalkEnd::kNoUnwindInfo: return "no unwind info";
        case WalkEnd::kBadUnwindInfo: return "bad unwind info";
        case WalkEnd::kUnmappedCode: return "unmapped code";
        case WalkEnd::kFileMissing: return "file changed or unreadable";
        case WalkEnd::kTooManyFrames: return "too many frames";
        case WalkEnd::kMappingsLost: return "mappings lost";
        case WalkEnd::kRegisterMissing: return "needs an unsampled register";
        case WalkEnd::kThrowing: return "exception in flight";
        case WalkEnd::kWaitUnseen: return "wait not seen";
        case WalkEnd::kOutOfStep: return "native frames do not fit Ruby's";
        case WalkEnd::kNoFramePointer: return "no frame pointer";
        case WalkEnd::kNoCallGraph: return "no call graph";
        case WalkEnd::kBetweenSamples: return "ended before its next sample";
        case WalkEnd::kNoHarmlessStop: return "a stop could do harm";
        case WalkEnd::kSandboxed: return "its sandbox may forbid sampling";
        case WalkEnd::kNotPermitted: return "no permission to sample";
        case WalkEnd::kNoSpace: return "no room for the sample";
        case WalkEnd::kSignalBlocked: return "the sampling signal is blocked";
        case WalkEnd::kInKernel: return "in the kernel";
        case WalkEnd::kThrottled: return "sampling was throttled";
        case WalkEnd::kStarting: return "starting, before sampling could begin";
        case WalkEnd::kUnseen: return "exiting, or too short to be seen";
        case WalkEnd::kByChance: return "missed by the samples";
        case WalkEnd::kShortBursts: return "in short bursts between samples";
        case WalkEnd::kPaused: return "paused by the program";
        case WalkEnd::kPending: return "library not read yet";
        case WalkEnd::kUnsupportedCpu: return "unsupported instruction set";
        case WalkEnd::kBelowStackPointer: return "needs data below the stack pointer";
        case WalkEnd::kOtherStack: return "continues on another stack";
        case WalkEnd::kPageAbsent: return "stack page not in memory";
        case WalkEnd::kMayLackFrames: return "callers may be missing";
        case WalkEnd::kUnpaired: return "native frames do not fit the interpreter's";
        case WalkEnd::kFramesUnreadable: return "interpreter's frames could not be read";
        case WalkEnd::kUnknown: break;
    }
    return "unknown cause";
}

}  // namespace sonde::journal
