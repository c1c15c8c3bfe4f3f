#pragma once

#include <string>
#include <tuple>
#include <variant>

#include "base/text.hpp"
#include "journal/binary.hpp"
#include "journal/method.hpp"
#include "journal/waits.hpp"
#include "journal/walk_end.hpp"

namespace sonde::tracking {
struct MappedFile;
}

/// The one vocabulary between capture and analysis. docs/journal.md gives each event's encoding.
///
/// Journals store an event's place in `Event` and its `fields` in order, so both lists only ever
/// grow at the end. Times are on the monotonic clock; an `end` of 0 means "still running".
namespace sonde::journal {

/// How the user asked for a recording to be shown. The values are bits, and are stored in journals.
enum class View : uint8_t {
    kReuseThreads = 1,
    kMainThreadOnly = 2,
    kPerCpuThreads = 4,
    kFoldRecursivePrefix = 8,
    kSampledOnly = 16,  // threads without samples or markers are left out
};
constexpr bool has(uint32_t views, View view) { return (views & raw(view)) != 0; }

/// Starts a segment: frames and stacks are numbered from 0 again, and each process, thread and
/// module is declared again before it is used.
struct RecordingEvent {
    Nanoseconds start = 0;
    /// `start` as time since 1970.
    Nanoseconds wall_start = 0;
    /// The time between samples; 0 if only the heap or counters are sampled.
    Nanoseconds interval = 0;
    /// Only for display, such as "perf, CPU clock at 1000 Hz". `method` has the facts.
    std::string engine;
    std::string command;
    bool samples_kernel = false;
    /// Whether samples tell the time off the CPU too.
    bool has_waits = false;
    /// The profile's title, if the user gave one.
    std::string name;
    uint32_t views = 0;
    /// The mean number of bytes between heap samples; 0 if the heap is not sampled.
    uint64_t heap_interval = 0;
    Method method;
    /// The cause to give for the time by which the UsageEvent exceeds all samples and thread usage.
    /// kRoot if they are not meant to add up to it.
    WalkEnd cause_of_rest = WalkEnd::kRoot;
    /// The labels for that time, as journal/labels.hpp packs them.
    std::string labels_of_rest;
    /// Whether waits have their kinds, and BlockEvents say who caused them.
    bool explains_waits = false;

    static auto fields(auto& e) {
        return std::tie(e.start, e.wall_start, e.interval, e.engine, e.command, e.samples_kernel,
                        e.has_waits, e.name, e.views, e.heap_interval, e.method.engine,
                        e.method.has_fixed_period, e.method.samples_one_mode, e.cause_of_rest,
                        e.labels_of_rest, e.explains_waits);
    }
};

/// Declares or updates one program image: an exec, or a reused pid, gets a new `id`.
struct ProcessEvent {
    uint32_t id = 0;
    uint32_t pid = 0;
    std::string name;
    Nanoseconds start = 0;
    Nanoseconds end = 0;

    /// The process whose memory it began as a copy of.
    uint32_t forked_from = kNone;
    /// 0 where that is the thread whose id is the pid.
    uint32_t main_tid = 0;
    /// Set if another engine than the recording's samples this process.
    EngineId engine = EngineId::kUnknown;
    /// Only for display, such as "timer for Ruby".
    std::string engine_title;

    static auto fields(auto& e) {
        return std::tie(e.id, e.pid, e.name, e.start, e.end, e.forked_from, e.main_tid, e.engine,
                        e.engine_title);
    }
};

struct ThreadEvent {
    uint32_t id = 0;
    uint32_t process = 0;
    uint32_t tid = 0;
    std::string name;
    Nanoseconds start = 0;
    Nanoseconds end = 0;

    static auto fields(auto& e) { return std::tie(e.id, e.process, e.tid, e.name, e.start, e.end); }
};

/// Decides what the addresses in a module mean.
enum class ModuleKind : uint8_t {
    kBinary = 0,        // image addresses
    kUnidentified = 1,  // offsets in a file that could not be read when it was mapped
    kAnonymous = 2,     // run-time addresses of code that has no file
    kKernel = 3,        // run-time addresses during the boot `boot_id`
};

/// Mapped code, as identified when it was mapped.
struct ModuleEvent {
    uint32_t id = 0;
    ModuleKind kind = ModuleKind::kBinary;
    std::string path;
    Cpu cpu = Cpu::kUnknown;
    Identity identity;
    std::string boot_id;
    /// The image address of its code minus that code's offset in the file.
    uint64_t code_shift = 0;
    /// Where another tool has recorded it: the run-time address of the kernel's first code.
    Address kernel_base = 0;
    /// As in profile::Library, for binaries other than ELF.
    std::string debug_path;
    std::string debug_id;
    std::string code_id;
    /// It is a binary that runs in the kernel, as Windows' drivers do.
    bool in_kernel = false;

    static auto fields(auto& e) {
        return std::tie(e.id, e.kind, e.path, e.cpu, e.identity.build_id, e.identity.inode,
                        e.identity.size, e.identity.modified, e.boot_id, e.identity.names,
                        e.code_shift, e.kernel_base, e.debug_path, e.debug_id, e.code_id,
                        e.in_kernel);
    }
};

enum class FrameKind : uint8_t {
    kCode = 0,       // `value` is an address in `module`
    kCut = 1,        // `value` is a WalkEnd
    kUnknown = 2,    // code in no known mapping
    kScript = 3,     // `module` is a ScriptEvent's id, and `value` a line
    kJitScript = 4,  // the same, with a line that is approximate
};

constexpr bool is_script(FrameKind kind) {
    return kind == FrameKind::kScript || kind == FrameKind::kJitScript;
}

/// Defines the segment's next frame.
struct FrameEvent {
    FrameKind kind = FrameKind::kCode;
    uint32_t module = 0;
    uint64_t value = 0;

    static auto fields(auto& e) { return std::tie(e.kind, e.module, e.value); }
    bool operator==(const FrameEvent&) const = default;
};

/// Defines the segment's next stack: `frame`, called from the stack `parent` or from kNone.
struct StackEvent {
    Index parent = kNone;
    Index frame = 0;

    static auto fields(auto& e) { return std::tie(e.parent, e.frame); }
    bool operator==(const StackEvent&) const = default;
};

struct SampleEvent {
    uint32_t thread = 0;
    Nanoseconds time = 0;
    Index stack = 0;
    /// The CPU time that this sample stands for.
    Nanoseconds weight = 0;
    uint32_t cpu = 0;
    /// 0 for none, else N for the segment's Nth LabelsEvent.
    Index labels = 0;
    /// The time off the CPU that it stands for. Both end at `time`.
    Nanoseconds waited = 0;
    /// It stands for `count` events of the CounterEvent with this id, if that is not 0.
    uint32_t counter = 0;
    int64_t count = 0;
    WaitKind wait_kind = WaitKind::kUnknown;
    GlobalLock global_lock = GlobalLock::kNone;
    /// If not 0, the wait itself took only this long, and also stands for others.
    Nanoseconds span = 0;

    static auto fields(auto& e) {
        return std::tie(e.thread, e.time, e.stack, e.weight, e.cpu, e.labels, e.waited, e.counter,
                        e.count, e.wait_kind, e.global_lock, e.span);
    }
};

enum class LossCause : uint8_t {
    kRingFull = 0,        // samples
    kDropped = 1,         // samples that the hardware or its driver dropped
    kThrottled = 2,       // times that the kernel paused sampling
    kMappingRecords = 3,  // records of mappings, threads and processes
    kSkipped = 4,         // samples that the kernel counts as lost although their ring was not full
    kBacklog = 5,         // samples that did not fit in a signal handler's buffer
    kNotWritten = 6,      // samples that the journal could not take
    kMarkers = 7,         // markers
    kLabels = 8,          // samples that were kept without their labels
    kAllocations = 9,     // heap samples, whose blocks then count for nothing
    kTraceEvents = 10,    // ETW's events of any kind
};
constexpr size_t kLossCauses = 11;

struct LossEvent {
    LossCause cause = LossCause::kRingFull;
    uint64_t count = 0;

    static auto fields(auto& e) { return std::tie(e.cause, e.count); }
};

/// What the system says that the targets have used since the start. Replaces the previous one.
struct UsageEvent {
    Nanoseconds time = 0;
    Nanoseconds cpu = 0;
    /// The part of `cpu` spent in the kernel; 0 until the recording ends.
    Nanoseconds kernel = 0;

    static auto fields(auto& e) { return std::tie(e.time, e.cpu, e.kernel); }
};

/// Names for a module's addresses, as an encoded profile::SymbolSet.
struct SymbolsEvent {
    uint32_t module = 0;
    Buffer symbols;
    /// The library wrote them while it recorded, in case it is killed or the binary goes. They add
    /// to the module's earlier ones, and serve only where a reader finds no name.
    bool is_interim = false;

    static auto fields(auto& e) { return std::tie(e.module, e.symbols, e.is_interim); }
};

/// The recording stopped in good order.
struct EndEvent {
    Nanoseconds time = 0;

    static auto fields(auto& e) { return std::tie(e.time); }
};

/// Defines the segment's next set of labels.
struct LabelsEvent {
    /// As journal/labels.hpp packs them.
    std::string labels;

    static auto fields(auto& e) { return std::tie(e.labels); }
};

/// Something that the program says it did. An `end` of 0 makes it an instant.
struct MarkerEvent {
    uint32_t thread = 0;
    Nanoseconds start = 0;
    Nanoseconds end = 0;
    std::string name;
    std::string text;
    Index labels = 0;

    /// The CPU whose track shows it too.
    uint32_t cpu = kNone;

    static auto fields(auto& e) {
        return std::tie(e.thread, e.start, e.end, e.name, e.text, e.labels, e.cpu);
    }
};

/// A warning for whoever reads the profile.
struct NoteEvent {
    std::string text;

    static auto fields(auto& e) { return std::tie(e.text); }
};

/// A JIT compiler's name for code that has no file. It may come long after that code's samples.
struct CodeEvent {
    uint32_t process = 0;
    /// The code appeared after `earliest` and by `time`. They are equal if the compiler said when.
    Nanoseconds earliest = 0;
    Nanoseconds time = 0;
    Address start = 0;
    uint64_t size = 0;
    std::string name;
    /// For each line: its offset in the code, its number, and its file or, if unchanged, nothing.
    Buffer lines;
    /// If not 0, it is the code that was there, with that name and those lines.
    Address moved_from = 0;

    static auto fields(auto& e) {
        return std::tie(e.process, e.earliest, e.time, e.start, e.size, e.name, e.lines,
                        e.moved_from);
    }
};

/// Says which heap a process has, and that all of it that is live is about to be declared again.
struct HeapEvent {
    uint32_t process = 0;
    /// Random, and the same in every journal that one run of one program writes.
    uint64_t heap = 0;

    static auto fields(auto& e) { return std::tie(e.process, e.heap); }
};

/// What a group of blocks holds now, and what it held at the process's last PeakEvent.
struct Holding {
    int64_t bytes = 0;
    int64_t objects = 0;
    int64_t peak_bytes = 0;
};

/// Declares a group: the blocks that one stack of one thread allocated within a short time. All
/// amounts are estimates of the whole, not counts of samples.
struct AllocationEvent {
    uint32_t thread = 0;
    /// It holds for the whole life of the heap.
    uint64_t group = 0;
    Nanoseconds time = 0;
    Index stack = 0;
    Index labels = 0;
    /// Both are 0 when the group is declared again.
    int64_t bytes = 0;
    int64_t objects = 0;
    Holding live;

    static auto fields(auto& e) {
        return std::tie(e.thread, e.group, e.time, e.stack, e.labels, e.bytes, e.objects,
                        e.live.bytes, e.live.objects, e.live.peak_bytes);
    }
};

/// Blocks of a group have been freed, the last of them at `time`.
struct FreeEvent {
    uint32_t process = 0;
    uint64_t group = 0;
    Nanoseconds time = 0;
    Holding live;

    static auto fields(auto& e) {
        return std::tie(e.process, e.group, e.time, e.live.bytes, e.live.objects,
                        e.live.peak_bytes);
    }
};

/// The heap has had a new peak. What each group holds now is its part, until its next event.
struct PeakEvent {
    uint32_t process = 0;

    static auto fields(auto& e) { return std::tie(e.process); }
};

/// A point on the curve of a process's live bytes.
struct HeapSizeEvent {
    uint32_t process = 0;
    Nanoseconds time = 0;
    int64_t bytes = 0;

    static auto fields(auto& e) { return std::tie(e.process, e.time, e.bytes); }
};

/// The language of a script whose event names none, as in the journals of 0.1.0.
constexpr std::string_view kDefaultLanguage = "Ruby";

/// Declares a function of an interpreted language.
struct ScriptEvent {
    uint32_t id = 0;
    std::string name;
    std::string file;
    /// As people spell it.
    std::string language;
    /// Where it begins, which tells it from others of that name in the file. 0 if unknown.
    uint32_t line = 0;
    uint32_t column = 0;

    static auto fields(auto& e) {
        return std::tie(e.id, e.name, e.file, e.language, e.line, e.column);
    }
};

/// Declares something other than time that samples count, such as page faults.
struct CounterEvent {
    uint32_t id = 0;
    std::string name;

    static auto fields(auto& e) { return std::tie(e.id, e.name); }
};

/// A balance is a CPU clock minus the weights of the samples, and may be negative. A reader nets
/// the balances, as profile/building/balancer.hpp explains.
enum class UsageKind : uint8_t {
    kUnsampled = 0,
    kThreadBalance = 1,
    kProcessBalance = 2,  // of the whole process, though the event names one of its threads
};

/// CPU time that one thread has used, and that no sample stands for. With its samples, these add up
/// to the thread's usage. A reader gives the time the stack "[cut: CAUSE]".
struct ThreadUsageEvent {
    uint32_t thread = 0;
    /// The end of the stretch in which it was used.
    Nanoseconds time = 0;
    Nanoseconds cpu = 0;
    WalkEnd cause = WalkEnd::kBetweenSamples;
    Index labels = 0;
    UsageKind kind = UsageKind::kUnsampled;

    static auto fields(auto& e) {
        return std::tie(e.thread, e.time, e.cpu, e.cause, e.labels, e.kind);
    }
};

/// Shows that the recorder has seen the text of a script that the samples have lines in.
struct SourceEvent {
    uint64_t digest = 0;

    static auto fields(auto& e) { return std::tie(e.digest); }
};

/// From `start` to `end`, a thread has waited at `stack` for another. A reader charges that time to
/// what the other thread's samples show it doing meanwhile.
struct BlockEvent {
    uint32_t thread = 0;
    Index stack = 0;
    WaitKind wait_kind = WaitKind::kUnknown;
    Nanoseconds start = 0;
    Nanoseconds end = 0;
    /// The time that it stands for, which is more than its length if waits were sampled.
    Nanoseconds weight = 0;
    /// The other thread's tid; 0 if that is not known.
    uint32_t culprit = 0;
    /// The other thread is known to have held the lock only from `start` to `end`, which may be too
    /// short to have a sample. Its weight then goes to the next glimpse that has one.
    bool is_glimpse = false;

    static auto fields(auto& e) {
        return std::tie(e.thread, e.stack, e.wait_kind, e.start, e.end, e.weight, e.culprit,
                        e.is_glimpse);
    }
};

constexpr size_t kMaxCounters = 60;

using Event = std::variant<RecordingEvent, ProcessEvent, ThreadEvent, ModuleEvent, FrameEvent,
                           StackEvent, SampleEvent, LossEvent, UsageEvent, SymbolsEvent, EndEvent,
                           LabelsEvent, MarkerEvent, NoteEvent, CodeEvent, HeapEvent,
                           AllocationEvent, FreeEvent, PeakEvent, HeapSizeEvent, ScriptEvent,
                           CounterEvent, ThreadUsageEvent, SourceEvent, BlockEvent>;

/// Takes events in order. A sink that can fail keeps its first error for its owner to ask about,
/// so that the engines have no error path for each event.
class EventSink {
public:
    virtual ~EventSink() = default;
    virtual void write(const Event& event) = 0;
    /// Code, or a file that describes code, has been mapped. That is no event: only a sink that is
    /// beside the live process has a use for it.
    virtual void notice_mapping(const tracking::MappedFile& /*file*/, uint32_t /*tid*/) {}
};

/// Equal for two declarations of the same code, whatever their ids.
std::string module_key(const ModuleEvent& module);

size_t hash_value(const FrameEvent& frame);
size_t hash_value(const StackEvent& stack);

}  // namespace sonde::journal
