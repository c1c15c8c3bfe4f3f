#pragma once

#include "runtimes/python/stack.hpp"

namespace sonde::runtimes::python {

/// One of asyncio's tasks that is not running.
struct Task {
    Address address = 0;
    std::string name;
    /// Its coroutine's, and then those of what that awaits.
    std::vector<Frame> frames;
};

/// The suspended tasks of the event loops on one thread, which need not stand still. Python keeps a
/// list of them from 3.14 on.
std::vector<Task> read_tasks(Memory& memory, const Layout& layout, CodeCache& codes,
                             const ThreadState& thread);

}  // namespace sonde::runtimes::python
