#pragma once

#include "app/top/terminal/terminal.hpp"

namespace sonde::top {

/// A pseudo-terminal that takes the place of the user's terminal for the command, so that it
/// does not write over the view. This is its far end, with the output that
/// has come from there and has not been shown.
///
/// It is nobody's controlling terminal. So the command stays in Sonde's job, and gets Ctrl-C and
/// Ctrl-Z from the user's terminal as it does under `sonde record`.
class StandIn {
public:
    /// Puts it behind each standard stream that leads to `terminal`.
    static Result<StandIn> install(const Terminal& terminal);

    /// -1 once nobody has the other end open.
    int descriptor() const { return master_.get(); }
    /// What a process that takes this object along must keep open.
    std::vector<int> descriptors() const { return {master_.get(), held_.descriptor()}; }
    void close() { master_ = {}; }

    /// Adds to the held output what has been written, without waiting.
    void collect();
    uint64_t held_size() const;
    /// Writes the held output. With `keeps_last_line`, an unfinished line stays if others precede
    /// it.
    void release(const Terminal& terminal, bool keeps_last_line = false);
    /// Whether the output that was written last has left its line unfinished. It answers only once.
    bool take_unfinished_line() { return std::exchange(is_in_line_, false); }

    /// Types `keys`, and removes them as far as there was room.
    void type(Buffer& keys) const;
    /// False once a program, such as an editor, has asked to get Ctrl-C as a character.
    bool wants_signals() const;
    /// Returns whether that has changed its size.
    bool resize_like(const Terminal& terminal) const;

private:
    StandIn(Handle master, File held) : master_(std::move(master)), held_(std::move(held)) {}

    Handle master_;
    /// A file in memory, so that it outlives a view's process that is killed.
    File held_;
    bool is_in_line_ = false;
};

}  // namespace sonde::top
