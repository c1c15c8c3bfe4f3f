#pragma once

#include <functional>

#include "runtimes/capture_plan.hpp"
#include "runtimes/memory.hpp"
#include "tracking/address_space.hpp"
#include "tracking/mixed_frame.hpp"
#include "unwind/frame.hpp"

/// Interpreters and virtual machines, whose frames a native walk does not show. A runtime knows no
/// engine and no operating system, and trusts nothing that it reads.
namespace sonde::runtimes {

/// One frame of the native walk.
struct NativeFrame {
    enum class Origin : uint8_t {
        kOther,
        kRuntime,  // the runtime's own binary
        kJit,      // code that has no file
    };

    Address address = 0;
    Address stack_pointer = 0;
    /// The bounds of its function; both 0 if they are not known.
    Address function = 0;
    Address function_end = 0;
    Origin origin = Origin::kOther;
};

/// A native thread that stands still.
struct NativeThread {
    uint32_t tid = 0;
    Address stack_pointer = 0;
    bool is_waiting = false;
    /// Root first. Empty if the stack will be walked only after the thread has gone on. The pause
    /// should then be short, so a runtime may give up on a thread that is costly to find.
    std::span<const NativeFrame> frames;
    /// Its id as the process itself sees it, which differs from `tid` in a container.
    uint32_t own_tid = 0;
    /// The first argument of the system call in which it waits, such as the address of a futex.
    Address wait_argument = 0;
    /// If not 0, the result of the runtime's plan. The memory then has only what that has copied.
    Address plan_result = 0;
};

/// A thread as the runtime sees it. Several may take turns on one native thread.
struct LogicalThread {
    /// Unique among those that live. Never 0.
    Address id = 0;
    /// Empty if it has none.
    std::string name;
    /// It has no native thread of its own.
    bool is_lightweight = false;
    /// It has run code of its language, so its native thread has its lasting name.
    bool has_begun = false;
    /// It waits for the runtime's global lock.
    bool waits_for_lock = false;
    bool holds_lock = false;

    journal::GlobalLock global_lock() const {
        using enum journal::GlobalLock;
        return waits_for_lock ? kAwaited : holds_lock ? kHeld : kNone;
    }
};

struct MixedStack {
    /// Native and interpreted frames in their true order, root first.
    std::vector<tracking::MixedFrame> frames;
    journal::WalkEnd end = journal::WalkEnd::kRoot;
    LogicalThread thread;
};

/// One runtime in one process. A sample has three phases: `capture` while the thread stands still,
/// `decode` soon afterwards, and `is_stale` to revalidate what `decode` has read.
class Runtime {
public:
    virtual ~Runtime() = default;

    /// Copies the little that will change once the thread goes on. False if the thread is not one
    /// of the runtime's.
    virtual bool capture(Memory& memory, const NativeThread& thread) = 0;
    /// Names the frames of the last capture, and merges them with `natives`, which are root first
    /// and ended as `end` says. They are empty for a parked thread.
    virtual MixedStack decode(Memory& memory, std::span<const NativeFrame> natives,
                              journal::WalkEnd end, bool is_waiting) = 0;
    /// Whether the last `decode` may have read memory that was reused since the capture.
    virtual bool is_stale(Memory& /*memory*/) const { return false; }

    /// For a kind that `has_plan`. Its result is 0 for a thread that is not the runtime's.
    virtual CapturePlan plan() const { return {}; }

    /// Whether `natives` are known to run its code, so that a stack without its frames is wrong.
    virtual bool runs_in(std::span<const NativeFrame> /*natives*/) const { return false; }
    /// What to show for a thread that is not the runtime's; empty for its native frames.
    virtual std::span<const tracking::MixedFrame> frames_of_other_threads() const { return {}; }
    /// How to leave a frame of code that has no file. Nothing means by its frame pointer.
    virtual std::optional<unwind::Recipe> leave_jit_code(const tracking::AddressSpace& /*space*/,
                                                         const unwind::Frame& /*frame*/) {
        return std::nullopt;
    }

    /// Whether `thread` now waits for the runtime's global lock. That can change while it sleeps,
    /// since another thread can queue it for the lock without waking it.
    virtual bool waits_for_lock(Memory& /*memory*/, Address /*thread*/) const { return false; }
    /// Captures each logical thread in turn, and calls `captured` with its id. It serves to find
    /// the parked ones, which have no native thread now.
    virtual void capture_each_thread(Memory& /*memory*/,
                                     const std::function<void(Address)>& /*captured*/) {}
    /// The native thread has ended.
    virtual void forget_thread(uint32_t /*tid*/) {}
};

/// A binary that holds a runtime. All processes that map it share this object.
class RuntimeBinary {
public:
    virtual ~RuntimeBinary() = default;

    /// False while the process merely has the runtime loaded, as an editor that could run scripts
    /// may for its whole life. Such a process is sampled like any other.
    virtual bool has_started(Memory& /*memory*/, Address /*bias*/) const { return true; }
    /// `bias` is where the process has loaded it. It fails while the runtime is starting, so it is
    /// tried again for a while, and the last error becomes a warning.
    virtual Result<std::unique_ptr<Runtime>> attach(Memory& memory, Address bias) = 0;
};

/// One row in the table of runtimes that a recording looks for.
struct RuntimeKind {
    /// As people spell it. It appears in warnings and in the names of threads.
    std::string language;
    /// Null if the module holds no such runtime, and an error if it holds one that cannot be read.
    std::function<Result<std::shared_ptr<RuntimeBinary>>(const tracking::Module&)> detect;
    /// Its runtimes give a CapturePlan, so an engine that runs those need not stop their threads.
    bool has_plan = false;
    /// A sleeping thread can begin to wait for its global lock without waking, which a plan does
    /// not see.
    bool queues_sleepers = false;
    /// The user has named it, and so accepts stops even when recording a whole system.
    bool is_asked_for = false;
};
using RuntimeKinds = std::vector<RuntimeKind>;

}  // namespace sonde::runtimes
