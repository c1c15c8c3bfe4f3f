#pragma once

#include "runtimes/mode.hpp"
#include "runtimes/python/stack.hpp"

namespace sonde::runtimes::python {

/// Who collects garbage at the time of a sample, as far as the interpreter's state tells.
enum class Collecting : uint8_t { kNobody, kThisThread, kSomeThread, kAnotherThread };

/// Puts the two stacks of one process's threads in their true order. Each activation of the
/// interpreter has one native frame, and its Python frames follow that.
class Interleaver {
public:
    struct Options {
        Mode mode = Mode::kMixed;
        /// The binary has a program's own code too, so only the loop counts as the interpreter's.
        bool is_embedded = false;
        /// Where _PyEval_EvalFrameDefault begins.
        Address loop = 0;
        /// Where it jumps to outside itself, sorted. A compiler may move rare paths far away.
        std::vector<Address> jump_targets;
    };
    /// All are root first.
    struct Input {
        std::span<const NativeFrame> natives;
        journal::WalkEnd end = journal::WalkEnd::kRoot;
        /// One that has no script is not shown.
        std::span<const tracking::MixedFrame> frames;
        std::span<const Activation> activations;
        /// The thread may have come from another interpreter, whose frames are missing.
        bool may_lack_callers = false;
        Collecting collecting = Collecting::kNobody;
        bool waits_for_gil = false;
    };

    explicit Interleaver(Options options) : options_(std::move(options)) {}

    bool runs_python(std::span<const NativeFrame> natives) const;
    /// Appends to `merged`, and returns how that stack ends.
    journal::WalkEnd merge(const Input& input, std::vector<tracking::MixedFrame>& merged);

private:
    /// For each activation, how many native frames come before its Python frames.
    using Places = std::vector<size_t>;

    bool is_loop(const NativeFrame& frame) const;
    bool is_shown(size_t index, const Input& input) const;
    std::optional<Places> place_by_anchors(const Input& input);
    std::optional<Places> place_by_counting(const Input& input) const;
    /// The first native frame from `first` on that is the collector's; their number if none is.
    size_t find_collector(const Input& input, size_t first);

    Options options_;
    /// The parts of the loop that have been found to hold an anchor.
    boost::unordered_flat_set<Address> loop_parts_;
    /// How one of the interpreter's functions has been seen.
    struct Sightings {
        /// Samples during collections, and between them.
        uint64_t inside = 0;
        uint64_t outside = 0;
        /// In how many collections, and the number of the last.
        uint64_t collections = 0;
        uint64_t last_collection = 0;
    };
    HashMap<Address, Sightings> sightings_;
    /// It grows between any two collections that samples can tell apart.
    uint64_t collection_ = 1;
    tracking::MixedFrame collecting_ = frame_named("[GC]");
    tracking::MixedFrame waiting_ = frame_named("[waiting for the GIL]");
};

}  // namespace sonde::runtimes::python
