#pragma once

#include "base/hash_map.hpp"
#include "runtimes/capture_plan.hpp"
#include "runtimes/memory.hpp"
#include "runtimes/ruby/layout.hpp"

namespace sonde::runtimes::ruby {

/// A Ruby thread, and the fiber that it is in.
struct ThreadState {
    Address address = 0;
    Fields thread;
    Fields context;
    /// Of the native thread, if it has not yet begun to run Ruby, or has ended.
    Address handle = 0;
    /// It has no native thread of its own.
    bool is_lightweight = false;
};

/// Finds the Ruby thread that a native one runs, by the stack that it is on. Thread ids would be
/// wrong after a fork, in a pid namespace, and where threads share a native one.
class Threads {
public:
    /// `layout` must outlive it.
    explicit Threads(Layout& layout) : layout_(layout) {}

    bool is_vm(Memory& memory, Address vm) const;
    /// Corrects the layout of threads. False if they cannot be read.
    bool begin(Memory& memory, Address vm);

    /// Listing all threads is slow, so it is done only for a new `tid`, or if it `must_find`.
    std::optional<ThreadState> find(Memory& memory, uint32_t tid, Address stack_pointer,
                                    bool must_find);
    /// Whether the Ruby thread last found on it had it to itself. Some versions keep such a native
    /// thread for the next Ruby thread.
    bool is_dedicated(uint32_t tid) const;
    void forget(uint32_t tid) { last_on_.erase(tid); }
    /// Of all ractors.
    std::vector<ThreadState> list(Memory& memory);
    bool waits_for_lock(Memory& memory, Address thread) const;
    /// A right guess of its `context` saves a read.
    std::optional<ThreadState> read(Memory& memory, Address address, Address context = 0) const;
    /// Adds the steps that find the current thread as `find` does, and that copy what `read` and
    /// `waits_for_lock` need. They end with its context as the block, or finish the plan.
    void write_plan(CapturePlan& plan) const;

private:
    struct Known {
        Address thread = 0;
        Address context = 0;
        Address stack_end = 0;
        uint64_t stack_size = 0;

        bool holds(Address address) const { return stack_end - address < stack_size; }
    };
    struct Last {
        Known known;
        bool is_dedicated = false;
    };

    unsigned thread_size() const { return layout_.thread_name + kWord; }
    unsigned context_size() const { return layout_.context_machine_stack + 3 * kWord; }
    Known stack_of(const ThreadState& state) const;

    Layout& layout_;
    Address vm_ = 0;
    /// Offsets in a ractor: of its node in the VM's list, and of its list of threads.
    uint64_t ractor_node_ = 0;
    uint64_t ractor_threads_ = 0;
    std::vector<Known> known_;
    HashMap<uint32_t, Last> last_on_;
};

}  // namespace sonde::runtimes::ruby
