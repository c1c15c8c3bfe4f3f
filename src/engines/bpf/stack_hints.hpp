#pragma once

#include "base/hash_map.hpp"
#include "engines/bpf/copied_stack.hpp"
#include "engines/bpf/programs.hpp"

namespace sonde::engines::bpf {

/// Learns from walks where the stacks of threads and fibers end, and tells the programs. A wrong
/// hint costs a longer copy or a visible cut, and never gives a wrong caller.
class StackHints {
public:
    explicit StackHints(Programs& programs) : programs_(programs) {}

    void learn(const Sample& sample, CopiedStack::Use use, journal::WalkEnd end);
    /// The process has exited, or called exec.
    void forget(uint32_t pid);

private:
    struct Process {
        ProcessHints hints{};
        /// Of the stacks whose size was not known: how many have been walked, and the most bytes
        /// that one has needed.
        uint64_t walks = 0;
        uint64_t deepest = 0;
    };

    static void lengthen(Process& process, const Sample& sample, uint64_t needed);
    static void shorten(Process& process, const Sample& sample, uint64_t used);

    Programs& programs_;
    HashMap<uint32_t, Process> processes_;
};

}  // namespace sonde::engines::bpf
