#pragma once

#include "engines/suspend/rubies.hpp"
#include "unwind/rule_cache.hpp"

namespace sonde::engines::suspend {

/// Reads and unwinds the stacks of other processes' threads, one at a time.
class StackWalker {
public:
    /// As many as the usual stack of 8 MiB can hold.
    static constexpr size_t kMaxFrames = 1 << 19;

    /// With `rubies`, the stacks of the processes that it knows get their Ruby frames.
    explicit StackWalker(debugger::Debugger& debugger, Rubies* rubies = nullptr)
        : debugger_(debugger), rubies_(rubies) {}

    /// Copies `size` bytes of a stopped thread's stack, for `walk` to use after it has gone on.
    void copy(debugger::ThreadId id, const debugger::Position& position, size_t size);
    /// Has `walk` read what it needs itself, so the thread must not run until that is done.
    void read_live(debugger::ThreadId id, const debugger::Position& position,
                   bool is_waiting = false);
    /// It may be repeated with better mappings. Valid until the next call.
    tracking::RawStack walk(const tracking::AddressSpace& space);

    /// For a live walk that lacked the frame pointer: what that must be, where the code tells.
    std::optional<Address> infer_frame_pointer(const tracking::AddressSpace& space);

    /// Of the last walk; null if that was of no Ruby thread.
    const ruby::Vm::Stack* ruby_stack() const { return ruby_stack_ ? &*ruby_stack_ : nullptr; }
    /// Whether the last walk wanted memory that a copy could have had, or a live walk.
    bool fell_short() const { return fell_short_; }
    /// The end of the highest word that it read.
    Address top() const { return top_; }
    /// Whether it crossed to another stack, as from a signal handler's or in Go's runtime.
    bool changed_stacks() const { return changed_stacks_; }

private:
    struct Reader {
        StackWalker* walker;
        bool read(Address address, uint64_t& word) const { return walker->read(address, word); }
    };
    void fetch(Address start, size_t size);
    bool read(Address address, uint64_t& word);
    unwind::Walk walk_natively(const tracking::AddressSpace& space);
    void add_ruby_frames(tracking::RawStack& stack);

    debugger::Debugger& debugger_;
    Rubies* rubies_;
    RubyProcess* ruby_ = nullptr;
    bool has_ruby_copy_ = false;
    bool is_waiting_ = false;
    std::vector<ruby::NativeFrame> natives_;
    std::optional<ruby::Vm::Stack> ruby_stack_;
    debugger::ThreadId id_;
    debugger::Position position_;
    bool is_live_ = false;
    /// Of the memory that is held.
    Address start_ = 0;
    Bytes held_;
    size_t asked_ = 0;
    Buffer room_;
    bool fell_short_ = false;
    bool changed_stacks_ = false;
    Address top_ = 0;
    std::unique_ptr<unwind::RuleCache> cache_ = std::make_unique<unwind::RuleCache>();
    std::vector<Address> frames_ = std::vector<Address>(kKiB);
};

}  // namespace sonde::engines::suspend
