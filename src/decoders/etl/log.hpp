#pragma once

#include <map>

#include "base/interned.hpp"
#include "decoders/etl/providers.hpp"
#include "decoders/etl/replay.hpp"

namespace sonde::etl {

/// What a profile needs of one or more logs. Text is an index into `texts`.
struct Log {
    /// Times count from this long before the first log's start, since a second may be older.
    static constexpr Nanoseconds kStart = Nanoseconds{1} << 56;

    /// Something begins, ends, or is listed as it exists when the log starts or ends.
    struct Change {
        /// In the order in which they must begin.
        enum class Subject : uint8_t { kProcess, kThread, kImage };
        enum class Step : uint8_t { kBegins, kEnds, kListedAtStart, kListedAtEnd, kRenamed };
        Nanoseconds time = 0;
        Subject subject = Subject::kProcess;
        Step step = Step::kBegins;
        uint32_t pid = 0;
        /// A thread's id, or an image's address.
        uint64_t key = 0;
        /// An image's is its path.
        Index name = 0;
        uint64_t size = 0;
        uint32_t link_time = 0;
        /// When the event was logged, which `time` may not stay.
        Nanoseconds logged_at = 0;
        /// Of a process.
        uint32_t parent = 0;
    };
    /// What merging a log has added to an image's event.
    struct Identity {
        uint32_t link_time = 0;
        Index debug_id = 0;
        Index debug_path = 0;
    };
    /// A sample, or a context switch to `tid`. Its stack comes in other events.
    struct Hit {
        Nanoseconds time = 0;
        uint32_t tid = 0;
        uint16_t cpu = 0;
        bool is_switch = false;
        /// Of a switch: whether the thread that leaves could have run on.
        bool is_preemption = false;
        uint32_t old_tid = 0;
        uint32_t pid = UINT32_MAX;
        Address ip = 0;
        /// Into `stacks`. The first may go on into user code.
        Index kernel_stack = 0;
        Index user_stack = 0;
    };
    /// Part of the stack of the event at `event_time`, given outright or by its `key`.
    struct StackPart {
        Nanoseconds time = 0;
        Nanoseconds event_time = 0;
        uint32_t pid = 0;
        uint32_t tid = 0;
        Index stack = 0;
        uint64_t key = 0;
    };
    struct Marker {
        Nanoseconds time = 0;
        uint32_t pid = 0;
        uint32_t tid = 0;
        Index name = 0;
        Index text = 0;
        uint8_t opcode = 0;
    };

    /// A method that .NET has compiled. Its place is among the `changes`, as an image without a
    /// name.
    struct Method {
        Nanoseconds time = 0;
        uint32_t pid = 0;
        Address start = 0;
        uint32_t size = 0;
        Index name = 0;
        /// It was compiled at some earlier time.
        bool is_listed = false;
    };

    /// Adds a log's events.
    Result<> read(Input& input, std::string_view title);
    bool is_kernel(Address address) const { return address >> (8 * pointer_size - 1) != 0; }

    /// Has `start` be what the log's own clock read then.
    bool keeps_clock = false;
    Nanoseconds start = kStart;

    // From the first log's header.
    size_t pointer_size = 0;
    std::string system;
    Nanoseconds wall_start = 0;
    /// Its clock at `start`, and the boot that this belongs to.
    uint64_t first_ticks = 0;
    std::tuple<uint64_t, uint64_t, uint32_t> clock;

    Nanoseconds end = 0;
    uint64_t lost_events = 0;
    /// How many of them were samples, if they were like the events that were kept.
    double lost_samples = 0;
    std::vector<std::string> warnings;

    StringTable texts;
    /// Each is addresses of 64 bits, leaf first.
    StringTable stacks;
    std::vector<Change> changes;
    std::vector<Hit> hits;
    std::vector<StackPart> parts;
    std::vector<Marker> markers;
    std::vector<Method> methods;
    /// By key, each time that it was defined, and as which stack.
    HashMap<uint64_t, std::vector<std::pair<Nanoseconds, Index>>> keys;
    /// By the time, the pid and the address of an image's event.
    HashMap<std::tuple<Nanoseconds, uint32_t, Address>, Identity> identities;
    /// The time between samples from each time on.
    std::map<Nanoseconds, Nanoseconds> intervals;
    /// Drive letters by the kernel's names for volumes.
    std::map<std::string, std::string> volumes;
    Providers providers;
};

/// Sorts the hits by time, and gives each its stack.
void join_stacks(Log& log);
/// Leaves in time order one beginning for all that exists, and at most one end after it.
void settle_changes(Log& log);

/// After that: leaves only those processes and their descendants, and what follows `live`'s start.
void narrow(Log& log, const Live& live);

}  // namespace sonde::etl
