#pragma once

#include "runtimes/python/code.hpp"
#include "runtimes/python/threads.hpp"

namespace sonde::runtimes::python {

/// A copy of one frame of a Python function.
struct Frame {
    /// Null if its names could not be read yet.
    std::shared_ptr<Code> code;
    CodeIdentity identity;
    /// Before 3.11, an offset in the instructions; from then on, an address.
    uint64_t position = 0;
    /// Which copy of the instructions it runs.
    uint32_t code_copy = 0;

    /// `fields` are the frame's. `callee` may be null.
    static Frame read(Memory& memory, const Layout& layout, CodeCache& codes, const Fields& fields,
                      const Frame* callee);
    /// 0 if it has none. It may read from `memory` where a copy of the instructions is.
    uint32_t line(Memory& memory, const Layout& layout) const;
};

/// One call of the interpreter from native code. It runs the frames up to the next such call.
struct Activation {
    /// Of its outermost frame.
    size_t first_frame = 0;
    /// An address in its native frame. Before 3.11 there is none, and it runs only one frame.
    Address anchor = 0;
};

/// One thread's Python frames at one instant. Both lists are root first.
struct Stack {
    std::vector<Frame> frames;
    std::vector<Activation> activations;
    /// False if the outer frames could not be read.
    bool is_whole = true;

    /// The thread must stand still, or `memory` be a copy. plan.cpp has to copy all that it reads.
    static Stack read(Memory& memory, const Layout& layout, CodeCache& codes,
                      const ThreadState& thread);
};

}  // namespace sonde::runtimes::python
