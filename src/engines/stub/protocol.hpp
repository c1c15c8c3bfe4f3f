#pragma once

#include <array>
#include <atomic>

#include "in_process/signals/system_call.hpp"
#include "unwind/frame.hpp"

/// The shared memory through which the stubs in a command's processes report to the recorder.
/// Either side may be killed at any moment, and the recorder trusts nothing that it reads here.
namespace sonde::engines::stub {

/// What a stub needs to find the shared memory. It comes in hexadecimal, in kInvitationVariable.
struct Invitation {
    /// Tells this segment from any other file that `path` may lead to once the recorder is gone.
    uint64_t token = 0;
    /// The calls that the process's seccomp filters forbid, and how many filters that covers.
    in_process::CallSet forbidden{};
    uint32_t filter_count = 0;
    /// The process is in a pid namespace below the recorder's.
    uint32_t is_nested = 0;
    std::array<char, 64> path{};
};
constexpr std::string_view kInvitationVariable = "SONDE_STUB=";
constexpr std::string_view kPreloadVariable = "LD_PRELOAD=";
/// The program's own LD_PRELOAD, if it has one, is passed with this prefix on its name. So the
/// environment always grows by two variables, which the stub removes again.
constexpr std::string_view kSavedPrefix = "SONDE_STUB_";

/// Fixed before the first stub starts.
struct Settings {
    uint64_t token = 0;
    uint32_t recorder_pid = 0;
    uint32_t counts_mappings = 0;
    /// The perf engine follows the processes, and needs only the timers' samples from the stub.
    uint64_t assists_perf = 0;
    /// 0 to leave the heap alone.
    uint64_t heap_interval = 0;
    /// The recorder shows the frames of runtimes in the stacks of allocations.
    uint64_t reads_runtimes = 0;
    /// The dynamic loader that the stub is known to work with.
    uint64_t loader_device = 0;
    uint64_t loader_inode = 0;
    /// This prefix and a user id form the path of a guest segment, which the recorder creates on
    /// request for processes that cannot open the first segment.
    std::array<char, 48> guest_prefix{};
};

/// A buffer of records, which one thread at a time locks and appends to. A writer that is stopped
/// or killed halfway blocks only that lane. The recorder empties a lane once it has read all of it,
/// so a quiet command reuses the same few pages.
struct alignas(64) Lane {
    static constexpr uint32_t kSize = 256 * kKiB;
    static constexpr uint64_t kRecorder = 1;

    /// The lane's lock: the id of the program that holds it, or kRecorder, or 0.
    std::atomic<uint64_t> holder;
    /// The end of the complete records. Storing it publishes them, with release ordering.
    std::atomic<uint32_t> used;
};
constexpr size_t kLaneCount = 64;
/// Stacks may fill only the first lanes, and heap changes a few more. The remaining lanes are
/// reserved for the records of processes, threads and code, which are needed to interpret samples.
constexpr size_t kStackLanes = 44;
constexpr size_t kChangeLanes = 60;

/// Where a thread waits inside its signal handler, while the recorder reads its memory.
struct alignas(64) ParkingSlot {
    enum Phase : uint32_t { kFree, kFilling, kParked, kTaken };
    static constexpr uint32_t kPhases = 4;
    /// The free state that follows `state`, for the slot's next use.
    static constexpr uint32_t vacated(uint32_t state) { return state - state % kPhases + kPhases; }

    /// A futex: the phase, plus kPhases for each earlier use.
    std::atomic<uint32_t> state;
    uint32_t pid;
    uint32_t tid;
    Nanoseconds weight;
    unwind::Registers registers;
};
constexpr size_t kParkingSlotCount = 256;
constexpr uint64_t kMaxStackCopy = 8 * kMiB;

struct Shared {
    enum Bell : uint32_t { kAwake, kAsleep, kRung };
    /// The kernel's limit.
    static constexpr uint32_t kMaxPid = 1 << 22;

    Settings settings;
    /// The CPU time between samples; 0 for none.
    std::atomic<Nanoseconds> interval;
    /// How much to copy of a stack whose end is not known, such as a fiber's.
    std::atomic<uint32_t> fallback_copy_size;
    std::atomic<uint32_t> is_over;

    /// Numbers the records of all lanes.
    alignas(64) std::atomic<uint64_t> sequence;
    /// A futex that the recorder sleeps on.
    alignas(64) std::atomic<uint32_t> bell;
    /// Grows for as long as the recorder runs.
    std::atomic<uint32_t> heartbeat;
    /// A futex that is incremented after each drain, and whether any thread waits on it.
    std::atomic<uint32_t> rounds;
    std::atomic<uint32_t> has_waiters;
    /// No slot at or above this has ever been used.
    std::atomic<uint32_t> parking_slots_used;

    std::array<Lane, kLaneCount> lanes;
    std::array<ParkingSlot, kParkingSlotCount> parking_slots;
    std::array<std::atomic<uint64_t>, 512> last_changes;
    /// The recorder's answers to threads that hold still for an AllocationRecord: twice its
    /// `hold`, plus 1 if the process has a runtime.
    std::array<std::atomic<uint64_t>, 256> hold_answers;
    /// A bit for each pid. Where the stub assists perf, threads park only for time in the kernel.
    std::array<std::atomic<uint64_t>, kMaxPid / 64> parking;
    alignas(4096) std::array<std::array<uint8_t, Lane::kSize>, kLaneCount> records;

    /// At least the value that `sequence` had when the process last changed its libraries or began
    /// an exec.
    std::atomic<uint64_t>& last_change_of(uint32_t pid) noexcept {
        return last_changes[pid % last_changes.size()];
    }
    std::atomic<uint64_t>& hold_answer_for(uint32_t tid) noexcept {
        return hold_answers[tid % hold_answers.size()];
    }
    void lengthen_fallback_copy() noexcept {
        if (uint32_t size = fallback_copy_size; size < kMaxStackCopy / 4)
            fallback_copy_size = 4 * size;
    }
    bool parks(uint32_t pid) const noexcept {
        return pid < kMaxPid && (parking[pid / 64].load() >> pid % 64 & 1) != 0;
    }
    void set_parking(uint32_t pid, bool is_on) noexcept {
        if (pid >= kMaxPid || parks(pid) == is_on) return;
        uint64_t bit = uint64_t{1} << pid % 64;
        is_on ? parking[pid / 64].fetch_or(bit) : parking[pid / 64].fetch_and(~bit);
    }
};

/// Under a lower RLIMIT_AS, the segment would take a significant share of the program's address
/// space.
constexpr uint64_t kLeastAddressSpace = 16 * sizeof(Shared);

enum class RecordKind : uint32_t {
    kStart,
    kWillFork,
    kWillSpawn,
    kLeave,
    kExecFailed,
    kThreadStart,
    kThreadEnd,
    kCode,
    kCodeEnd,
    kStackPart,
    kSample,
    kUnsampled,
    kAllocation,
    kHeapChanges,
    kMarker,
    kWantsSegment,
};

/// A record consists of this header, the struct for its kind, and any trailing bytes that the
/// struct describes. The next record starts at a multiple of 8 bytes.
struct RecordHeader {
    uint32_t size = 0;
    RecordKind kind{};
    /// A record that was committed before another was begun has the lower number.
    uint64_t sequence = 0;
    /// Tells one run of one program from all others: a fork or an exec begins a new one.
    uint64_t program = 0;
    Nanoseconds time = 0;
    uint32_t tid = 0;
    uint32_t unused = 0;
};

/// Empty where it is not known.
using Name = std::array<char, 16>;

struct StartRecord {
    static constexpr RecordKind kKind = RecordKind::kStart;
    enum Flag : uint32_t {
        kNested = 1,
        kTraced = 2,
        kOtherAllocator = 4,
        kSanitizedAllocator = 8,
    };
    uint32_t pid = 0;
    uint32_t flags = 0;
    /// The id from the parent's WillForkRecord, or 0 after an exec.
    uint64_t fork = 0;
    /// The CPU clocks, which run on through an exec. 0 where they cannot be read.
    Nanoseconds process_cpu = 0;
    Nanoseconds thread_cpu = 0;
    Name name{};
};

/// Sent before a fork, since the parent may have changed or exited by the time that the child
/// reports.
struct WillForkRecord {
    static constexpr RecordKind kKind = RecordKind::kWillFork;
    uint64_t fork = 0;
};

/// A new process is about to start with the stub, by posix_spawn or vfork. The recording must wait
/// for that process even if its parent exits first.
struct WillSpawnRecord {
    static constexpr RecordKind kKind = RecordKind::kWillSpawn;
    /// If set, this record cancels the previous WillSpawnRecord.
    uint64_t has_failed = 0;
};

/// The program is about to end. Other threads and destructors may still report.
struct LeaveRecord {
    static constexpr RecordKind kKind = RecordKind::kLeave;
    enum Way : uint64_t { kExit, kExecWithStub, kExecWithoutStub };
    Way way = kExit;
    Nanoseconds process_cpu = 0;
    /// Resident bytes that belong to no file, where the heap is sampled.
    uint64_t private_memory = 0;
    /// Sampled allocations and frees that were never reported, for lack of buffer space.
    uint64_t unreported = 0;
    Name name{};
};

struct ExecFailedRecord {
    static constexpr RecordKind kKind = RecordKind::kExecFailed;
};

struct ThreadStartRecord {
    static constexpr RecordKind kKind = RecordKind::kThreadStart;
    uint32_t creator = 0;
};

struct ThreadEndRecord {
    static constexpr RecordKind kKind = RecordKind::kThreadEnd;
    Nanoseconds thread_cpu = 0;
    Name name{};
};

/// An executable segment of a loaded file. Its build id and its path follow.
struct CodeRecord {
    static constexpr RecordKind kKind = RecordKind::kCode;
    Address start = 0;
    uint64_t size = 0;
    uint64_t offset = 0;
    /// Only for a file without a build id.
    uint64_t inode = 0;
    uint64_t build_id_size = 0;
};

struct CodeEndRecord {
    static constexpr RecordKind kKind = RecordKind::kCodeEnd;
    /// If set, the CodeRecords since the previous CodeEndRecord list all loaded code, not only what
    /// is new.
    uint64_t is_all = 0;
};

/// Bytes of a stack, for the thread's next SampleRecord or AllocationRecord.
struct StackPartRecord {
    static constexpr RecordKind kKind = RecordKind::kStackPart;
    static constexpr size_t kMaxSize = 64 * kKiB;
    Address start = 0;
    /// The number of parts before it.
    uint32_t index = 0;
    uint32_t is_for_heap = 0;
};

/// The registers and flags for the preceding StackPartRecords. The thread's packed labels follow
/// the enclosing record.
struct StackHead {
    enum Flag : uint32_t {
        /// There was no space to report a change of the loaded libraries.
        kCodeUnreported = 1,
        /// The copy ends at `Shared::fallback_copy_size`.
        kCopyLimited = 2,
    };
    unwind::Registers registers;
    uint32_t part_count = 0;
    uint32_t flags = 0;
    Name name{};
};

struct SampleRecord {
    static constexpr RecordKind kKind = RecordKind::kSample;
    StackHead stack;
    Nanoseconds weight = 0;
    uint64_t cpu = 0;
    /// The part of `weight` that the thread spent in the kernel. It is known only where the stub
    /// assists perf, and every tick is a sample.
    Nanoseconds in_kernel = kUnknown;
    /// The thread's precise CPU clock, for some of its samples; 0 for the others.
    Nanoseconds thread_cpu = 0;

    static constexpr Nanoseconds kUnknown = -1;
};

struct UnsampledRecord {
    static constexpr RecordKind kKind = RecordKind::kUnsampled;
    enum Cause : uint64_t {
        kNoSpace,
        /// The program has asked for this time to be left out.
        kPaused,
        kBlocked,
        // These two carry no CPU time. They say why samples will be missing from now on.
        kSandboxed,
        kUserTimeOnly,
    };
    Cause cause = kNoSpace;
    Nanoseconds cpu = 0;
};

struct AllocationRecord {
    static constexpr RecordKind kKind = RecordKind::kAllocation;
    /// Has no parts if there was no buffer space for them.
    StackHead stack;
    uint64_t id = 0;
    uint64_t size = 0;
    /// The return address that its stack begins at.
    Address caller = 0;
    /// A heap::Kind.
    uint64_t kind = 0;
    /// If not 0, the thread waits for the recorder to read its runtime's frames. For that long, the
    /// word at `hold_address` has this number, which is used only once.
    uint64_t hold = 0;
    Address hold_address = 0;
};

/// heap::Change structures follow.
struct HeapChangesRecord {
    static constexpr RecordKind kKind = RecordKind::kHeapChanges;
    /// The number of samples lost since the previous HeapChangesRecord.
    uint64_t dropped = 0;
};

/// Its name, its text and its packed labels follow.
struct MarkerRecord {
    static constexpr RecordKind kKind = RecordKind::kMarker;
    Nanoseconds start = 0;
    Nanoseconds end = 0;
    uint32_t name_size = 0;
    uint32_t text_size = 0;
};

/// A process has changed its user, or is about to run a program that could not open the segment.
struct WantsSegmentRecord {
    static constexpr RecordKind kKind = RecordKind::kWantsSegment;
    /// The user id in the process's own user namespace.
    uint32_t user = 0;
};

}  // namespace sonde::engines::stub
