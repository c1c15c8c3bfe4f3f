#pragma once

#include <cstdint>
#include <string_view>

namespace sonde::trace {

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

}  // namespace sonde::trace
