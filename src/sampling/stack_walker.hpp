#pragma once

#include "sampling/process_runtimes.hpp"
#include "unwind/arch.hpp"
#include "unwind/walker.hpp"

namespace sonde::sampling {

/// A thread that is stopped or blocked, so that its stack does not change.
struct StoppedThread {
    os::ThreadId id;
    unwind::Registers registers;
    /// False if it runs code for a CPU that cannot be unwound here.
    bool is_supported = true;

    Address stack_pointer() const {
        return registers.get(unwind::NativeArch::kRoles.stack_pointer).value_or(0);
    }
};

/// Reads and unwinds the stacks of other processes' threads, one at a time.
class StackWalker {
public:
    /// As many as the usual stack of 8 MiB can hold.
    static constexpr size_t kMaxFrames = 1 << 19;

    /// With `runtimes`, the stacks of the processes that have one get its frames.
    explicit StackWalker(os::MemoryReader& memory, ProcessRuntimes* runtimes = nullptr)
        : memory_(memory), runtimes_(runtimes) {}

    /// Copies `size` bytes of the thread's stack, for `walk` to use after the thread has resumed.
    void copy(const StoppedThread& thread, size_t size);
    /// Has `walk` read what it needs itself, so the thread must not run until that is done.
    void read_live(const StoppedThread& thread, bool is_waiting = false);
    /// For the next walk of the same stack.
    void replace_registers(const unwind::Registers& registers) { thread_.registers = registers; }
    /// Unwinds the thread given to `copy` or `read_live`. May be repeated with newer mappings. The
    /// result is valid until the next call.
    tracking::RawStack walk(const tracking::AddressSpace& space);

    /// After a live walk that lacked the frame pointer, infers it from the code if possible.
    std::optional<Address> infer_frame_pointer(const tracking::AddressSpace& space);

    bool has_runtime(uint32_t pid) const {
        return runtimes_ != nullptr && runtimes_->detected(pid) != nullptr;
    }
    /// The runtime's logical thread that the last walk belongs to, or null.
    const runtimes::LogicalThread* logical_thread() const {
        return mixed_ ? &mixed_->thread : nullptr;
    }
    /// Whether the last walk needed memory that only a larger copy or a live walk could have
    /// supplied.
    bool fell_short() const { return fell_short_; }
    /// The end of the highest word that the last walk read.
    Address top() const { return top_; }
    /// Whether the last walk crossed to another stack, as from a signal stack or in Go's runtime.
    bool changed_stacks() const { return changed_stacks_; }

private:
    struct Reader {
        StackWalker* walker;
        bool read(Address address, uint64_t& word) const { return walker->read(address, word); }
    };
    void fetch(Address start, size_t size);
    bool read(Address address, uint64_t& word);
    unwind::Walk walk_natively(const tracking::AddressSpace& space);
    void add_runtime_frames(tracking::RawStack& stack);

    os::MemoryReader& memory_;
    ProcessRuntimes* runtimes_;
    /// The runtime of the present thread's process; null if it has none.
    AttachedRuntime* attached_ = nullptr;
    bool has_capture_ = false;
    bool is_waiting_ = false;
    std::vector<runtimes::NativeFrame> natives_;
    std::optional<runtimes::MixedStack> mixed_;
    StoppedThread thread_;
    bool is_live_ = false;
    /// The address of `held_`, which is the part of the stack that has been read.
    Address start_ = 0;
    Bytes held_;
    size_t asked_ = 0;
    Buffer buffer_;
    bool fell_short_ = false;
    bool changed_stacks_ = false;
    Address top_ = 0;
    std::unique_ptr<unwind::RuleCache> cache_ = std::make_unique<unwind::RuleCache>();
    std::vector<Address> frames_ = std::vector<Address>(kKiB);
};

}  // namespace sonde::sampling
