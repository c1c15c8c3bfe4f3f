#pragma once

#include "base/hash_map.hpp"
#include "runtimes/ruby/options.hpp"
#include "runtimes/runtime.hpp"

namespace sonde::runtimes::ruby {

/// One of the VM's control frames.
struct ControlFrame {
    /// It has no script if it is not shown.
    tracking::MixedFrame shown;
    bool is_c = false;
    /// Ruby code that was called from C, and so has an activation of the VM to itself.
    bool is_entry = false;
    /// A C method's function, or an address in the interpreter's loop.
    Address code = 0;
};

/// Puts the two stacks of one process's threads in their true order. It learns the interpreter's
/// functions by what they do, since names are missing in a stripped Ruby and skipped by a JIT.
///
/// Each activation of the VM, vm_exec, runs one entry frame and the Ruby frames after it. So the
/// two are paired from the root, and the C methods in between go before their functions.
class Interleaver {
public:
    /// All are root first.
    struct Input {
        std::span<const NativeFrame> natives;
        std::span<const ControlFrame> frames;
        /// Where the thread's exception handlers lie. Needed only if it `wants_tags`.
        std::span<const Address> tags;
        /// The native frames do not reach the root.
        bool is_cut = false;
        /// What the VM is doing for the last frame, if that is worth a frame.
        tracking::MixedFrame state;
        bool state_is_leaf = false;
    };

    bool wants_tags() const { return wants_tags_; }
    /// Whether Ruby code is known to be running in `natives`.
    bool runs_ruby(std::span<const NativeFrame> natives) const;
    /// False if the stacks do not fit each other. Then the result lacks native frames.
    bool merge(const Input& input, Mode mode, std::vector<tracking::MixedFrame>& merged);

private:
    class Merge;

    void learn(const Input& input);
    /// The places of the VM's activations.
    std::vector<size_t> find_activations(std::span<const NativeFrame> natives);

    /// A compiler may split a function into parts.
    boost::unordered_flat_set<Address> loops_;
    boost::unordered_flat_set<Address> activators_;
    /// What lies between the loop and a C method's function.
    boost::unordered_flat_set<Address> dispatchers_;
    bool wants_tags_ = true;
};

}  // namespace sonde::runtimes::ruby
