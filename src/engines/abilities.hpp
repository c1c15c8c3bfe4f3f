#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>

namespace sonde::engines {

/// A set of values of an enumeration that has at most 32.
template <class Enum>
class EnumSet {
public:
    constexpr EnumSet() = default;
    constexpr EnumSet(std::initializer_list<Enum> values) {
        for (Enum value : values) add(value);
    }

    constexpr void add(Enum value) { bits_ |= bit_of(value); }
    constexpr bool has(Enum value) const { return (bits_ & bit_of(value)) != 0; }
    constexpr int count_shared_with(EnumSet other) const {
        return std::popcount(bits_ & other.bits_);
    }
    constexpr bool operator==(const EnumSet&) const = default;

private:
    static constexpr uint32_t bit_of(Enum value) { return 1U << static_cast<uint32_t>(value); }

    uint32_t bits_ = 0;
};

/// Which processes are recorded.
enum class Scope : uint8_t {
    kSelf,       // the process that libsonde is in
    kCommand,    // a command that Sonde starts, with its descendants
    kProcesses,  // processes that are running already
    kCgroup,
    kSystem,
};

/// What the samples of a recording stand for.
enum class Measure : uint8_t {
    kTime,
    kEvents,  // such as page faults
    kTimeAndHeap,
    kHeap,  // with no samples of the CPU
};

/// How much of a process's memory can be read at the moment of a sample.
enum class MemoryAccess : uint8_t {
    kNone,       // the system hands over a finished stack
    kStackCopy,  // the registers and the top of the stack
    kPlan,       // those, and what a runtime's CapturePlan copies
    kLive,       // all of it, while the thread stands still
};

/// What sampling does to the program, from the least to the most.
enum class Intrusion : uint8_t {
    kNone,
    kSignals,  // a signal handler runs on its threads
    kStops,    // its threads are stopped for a moment, which no system call notices
    kHarmful,  // it can change what the program does, as by ending a system call early
};

/// Optional features: a recording can do without them.
enum class Feature : uint8_t {
    kKernelFrames,  // where the user may sample the kernel
    kWaits,
    kSwitchMarkers,
    kRateChanges,  // `Engine::set_interval` has an effect
};

/// What an engine can do. The choice of engine reads nothing else about it.
struct Abilities {
    EnumSet<Scope> scopes;
    EnumSet<Measure> measures;
    MemoryAccess memory = MemoryAccess::kNone;
    Intrusion intrusion = Intrusion::kNone;
    EnumSet<Feature> features;
    /// `Engine::start` can take milliseconds, which a very short program would notice.
    bool starts_slowly = false;
};

}  // namespace sonde::engines
