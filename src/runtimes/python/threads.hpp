#pragma once

#include <functional>

#include "base/hash_map.hpp"
#include "runtimes/python/layout.hpp"
#include "runtimes/runtime.hpp"

namespace sonde::runtimes::python {

/// A copy of a PyThreadState. A native thread has one for each interpreter in which it runs.
struct ThreadState {
    Address address = 0;
    Address next = 0;
    Address interpreter = 0;
    Address handle = 0;
    /// The last call of the interpreter, in the versions that have a record of that.
    Address call = 0;
    /// 0 if it runs no Python.
    Address frame = 0;

    static ThreadState read(Memory& memory, const Layout& layout, Address address);
};

/// Finds the state and the name that Python has for a native thread.
class Threads {
public:
    /// `layout` must outlive it. `runtime` is the address of _PyRuntime.
    Threads(const Layout& layout, Address runtime) : layout_(layout), runtime_(runtime) {}

    /// Visits the states of all interpreters, the newest first, until `visit` returns false.
    void for_each(Memory& memory, const std::function<bool(const ThreadState&)>& visit) const;
    bool has_several_interpreters(Memory& memory) const;
    /// Nothing if the thread runs no Python. Searching is slow, so it is done only for a thread
    /// that is new, or if it `must_find`.
    std::optional<ThreadState> find(Memory& memory, const NativeThread& thread, bool must_find);
    /// As the module `threading` has it; empty if that does not know the thread. The thread may
    /// have gone on since `state` was read.
    std::string name_of(Memory& memory, const ThreadState& state, uint32_t tid, uint32_t own_tid);
    void forget(uint32_t tid) { known_.erase(tid); }

private:
    struct Known {
        Address state = 0;
        bool has_searched = false;
        std::string name;
        uint64_t sample_count = 0;
    };

    const Layout& layout_;
    Address runtime_;
    HashMap<uint32_t, Known> known_;
    /// By interpreter, the dictionary in which `threading` keeps its threads.
    HashMap<Address, Address> active_threads_;
};

}  // namespace sonde::runtimes::python
