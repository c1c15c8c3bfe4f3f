#pragma once

#include "app/top/terminal/screen.hpp"
#include "app/top/terminal/stand_in.hpp"

namespace sonde::top {

/// Gives the user's terminal to the view or to the command, and restores it in between. The
/// command's output is held while the view shows, and passes through at all other times. Signals
/// for job control must be blocked.
class Switchboard {
public:
    enum class Use : uint8_t {
        kNobody,   // The terminal has its own modes, and no key is read.
        kCommand,  // Keys go to the command.
        kView,
    };

    /// The arguments must outlive it.
    Switchboard(const Terminal& terminal, StandIn& stand_in)
        : terminal_(terminal), stand_in_(stand_in) {}
    Switchboard(const Switchboard&) = delete;
    Switchboard& operator=(const Switchboard&) = delete;
    // NOLINTNEXTLINE(bugprone-exception-escape): only a lack of memory can throw here.
    ~Switchboard() { give_to(Use::kNobody); }

    /// Nobody gets it while Sonde is in the background. Call it after each wait, since it also
    /// moves the output on, and follows the terminal's size.
    void give_to(Use wanted);
    /// Restores the terminal, and shows no output yet.
    void take_back();
    bool shows_view() const { return use_ == Use::kView; }
    /// Null unless the view may draw, and read keys.
    Screen* screen() { return is_yielding_ ? nullptr : screen_.get(); }

    /// Waits for keys, output, one of `others` or the timeout.
    void wait(std::span<const int> others, Nanoseconds timeout);
    bool has_hung_up() const { return has_hung_up_; }
    /// Passes typed keys on, if the command has the terminal. Returns whether it has come to the
    /// key `escape`, which it drops.
    bool pass_keys(std::optional<uint8_t> escape);

private:
    /// So that the stand-in alone echoes keys, edits lines and translates line ends.
    void make_transparent();
    /// Leaves the keys and the screen alone while a program reads /dev/tty.
    void yield_to_other_readers();

    const Terminal& terminal_;
    StandIn& stand_in_;
    Use use_ = Use::kNobody;
    /// The terminal's modes before we took it, and since.
    termios usual_modes_{};
    termios our_modes_{};
    std::unique_ptr<Screen> screen_;
    /// For which the stand-in has had no room yet.
    Buffer keys_;
    bool is_yielding_ = false;
    Nanoseconds reader_seen_at_ = 0;
    bool has_hung_up_ = false;
};

}  // namespace sonde::top
