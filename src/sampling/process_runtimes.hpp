#pragma once

#include "os/policy_clock.hpp"
#include "os/process/memory.hpp"
#include "runtimes/runtime.hpp"
#include "tracking/tracker.hpp"

/// Making one sample: walking a thread's stack, and merging a runtime's frames into it.
namespace sonde::sampling {

/// A process's memory, as read through one of its threads.
class ThreadMemory final : public runtimes::Memory {
public:
    ThreadMemory(os::MemoryReader& reader, os::ThreadId id) : reader_(reader), id_(id) {}
    bool read(std::span<const MemoryPiece> pieces) override { return reader_.gather(id_, pieces); }

private:
    os::MemoryReader& reader_;
    os::ThreadId id_;
};

/// A runtime whose frames can be read.
struct AttachedRuntime {
    std::unique_ptr<runtimes::Runtime> runtime;
    /// Where the binary that contains it is loaded.
    Address bias = 0;
    /// By tid, the ids that the process itself sees.
    HashMap<uint32_t, uint32_t> own_tids;

    /// Not by its module, since a rescan can identify the same file as another.
    bool is_in(const tracking::Mapping& mapping) const {
        return mapping.bias == bias && !mapping.is_anonymous();
    }
    /// Describes a thread for `Runtime::capture`, but for its frames.
    runtimes::NativeThread describe(os::MemoryReader& reader, os::ThreadId id,
                                    const unwind::Registers& registers, bool is_waiting);
};

/// Finds the runtime of each process, attaches to it, and tells a Tracker of its logical threads.
/// Of several runtimes in one process, it takes the one at the lowest address.
class ProcessRuntimes {
public:
    /// Lightweight threads get synthetic tids from here on, above any real tid.
    static constexpr uint32_t kFirstMadeUpId = 1'000'000'001;

    struct Detected {
        const runtimes::RuntimeKind* kind = nullptr;
        std::shared_ptr<runtimes::RuntimeBinary> binary;
        Address bias = 0;
    };

    ProcessRuntimes(runtimes::RuntimeKinds kinds, os::MemoryReader& memory,
                    tracking::Tracker& tracker, const Clock& clock)
        : kinds_(std::move(kinds)), memory_(memory), tracker_(tracker), clock_(clock) {}

    /// The runtime among the process's mappings, if it has a supported one. Warns of an unsupported
    /// runtime.
    std::optional<Detected> detect(const tracking::Tracker::Process& process) {
        return detect(process, process.space);
    }
    /// For a caller that keeps the process's mappings itself.
    std::optional<Detected> detect(const tracking::Tracker::Process& process,
                                   const tracking::AddressSpace& space);
    /// Attaches to the runtime of `id.pid`, if the process has one by now. Attaching is slow, so no
    /// thread should be stopped meanwhile. Warns after failing for a long time, or on failure if
    /// `is_last_try`. Returns when to call it again; kNever if not before the mappings change.
    Nanoseconds update(os::ThreadId id, bool is_last_try = false,
                       const tracking::AddressSpace* space = nullptr);
    bool has_started(const Detected& detected, uint32_t pid);
    /// When to look again at a runtime that has not been ready since `first_try`.
    Nanoseconds next_try_after(Nanoseconds first_try) const;
    /// Null unless the process has a runtime that is attached.
    AttachedRuntime* of(uint32_t pid);
    /// The runtime that `update` has found, attached or not. Null if there is none.
    const Detected* detected(uint32_t pid) const;
    /// The tid under which to record a sample of `logical`. Also gives that tid the runtime's name
    /// for the thread.
    uint32_t tid_for(tracking::Moment moment, const runtimes::LogicalThread& logical);
    void forget(os::ThreadId id);
    /// Call it before the process ends in the tracker. It warns of a runtime that never attached.
    void forget_process(uint32_t pid, Nanoseconds time);

private:
    /// The cached result of RuntimeKind::detect for one module. `kind` is null if no kind
    /// recognizes the module.
    struct Verdict {
        const runtimes::RuntimeKind* kind = nullptr;
        Result<std::shared_ptr<runtimes::RuntimeBinary>> binary =
            std::shared_ptr<runtimes::RuntimeBinary>();
    };
    struct Lightweight {
        uint32_t tid = 0;
        std::string name;
    };
    /// The logical thread that a native thread ran last.
    struct Occupant {
        Address thread = 0;
        std::string name;
        bool has_begun = false;
    };
    struct Known {
        std::optional<Detected> detected;
        AttachedRuntime attached;
        uint64_t space_version = 0;
        int failures = 0;
        Nanoseconds first_try = 0;
        Nanoseconds next_try = 0;
        /// Why the last try failed.
        std::string warning;
        HashMap<uint32_t, Occupant> occupants;
        HashMap<Address, Lightweight> lightweights;
    };

    Verdict examine(const tracking::Module& module) const;
    void warn(const std::string& text);

    runtimes::RuntimeKinds kinds_;
    os::MemoryReader& memory_;
    tracking::Tracker& tracker_;
    const Clock& clock_;
    /// By the module's id.
    HashMap<uint32_t, Verdict> verdicts_;
    std::map<uint32_t, Known> known_;
    boost::unordered_flat_set<std::string> warnings_;
    uint32_t next_made_up_id_ = kFirstMadeUpId;
};

}  // namespace sonde::sampling
