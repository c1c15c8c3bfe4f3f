#include "app/top/terminal/switchboard.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "os/clock.hpp"

namespace sonde::top {
namespace {

bool are_same(const termios& a, const termios& b) {
    return a.c_iflag == b.c_iflag && a.c_oflag == b.c_oflag && a.c_lflag == b.c_lflag &&
           std::ranges::equal(a.c_cc, b.c_cc);
}

}  // namespace

void Switchboard::give_to(Use wanted) {
    // Beyond this, the view steps aside for a moment, and the output goes to the scrollback.
    constexpr uint64_t kMostHeld = 4 * kMiB;
    if (has_hung_up_ || !terminal_.is_ours()) wanted = Use::kNobody;
    // The terminal's own signal may have reached the command before its size had changed.
    if (stand_in_.resize_like(terminal_)) ::kill(0, SIGWINCH);
    stand_in_.collect();
    bool overflows = wanted == Use::kView && stand_in_.held_size() > kMostHeld;
    if (wanted != use_ || overflows) {
        take_back();
        if (terminal_.is_ours()) {
            usual_modes_ = terminal_.modes();
            make_transparent();
            if (wanted != Use::kView || overflows) stand_in_.release(terminal_, overflows);
            // ncurses leaves the cursor in the first column, where later output would cover that
            // line.
            if (wanted == Use::kView && stand_in_.take_unfinished_line())
                terminal_.write(as_bytes("\r\n"));
            terminal_.set_modes(usual_modes_);
        }
        if (wanted == Use::kView) screen_ = Screen::open(terminal_.descriptor());
        our_modes_ = terminal_.modes();
        use_ = wanted == Use::kView && !screen_ ? Use::kNobody : wanted;
    }
    yield_to_other_readers();
    if (use_ == Use::kCommand && !is_yielding_) make_transparent();
    if (use_ == Use::kView) return screen_->resize(terminal_.size());
    stand_in_.release(terminal_);
}

void Switchboard::yield_to_other_readers() {
    // Between two keys, the reader is not waiting for a moment.
    constexpr Nanoseconds kLongestGap = 400 * kMillisecond;
    Nanoseconds now = monotonic_now();
    bool is_read = use_ != Use::kNobody && terminal_.has_other_reader();
    if (is_read) reader_seen_at_ = now;
    bool yields = is_read || (is_yielding_ && now - reader_seen_at_ < kLongestGap);
    if (std::exchange(is_yielding_, yields) == yields) return;
    if (screen_) screen_->forget_page();
    if (!yields) return;
    if (screen_) screen_->clear_after_cursor();
    // The reader expects Enter to end a line. Echo stays off, since it may be reading a password.
    termios modes = terminal_.modes();
    modes.c_iflag |= ICRNL;
    terminal_.set_modes(our_modes_ = modes);
}

void Switchboard::take_back() {
    if (std::exchange(use_, Use::kNobody) == Use::kNobody) return;
    // A shell that has taken the terminal from us may have set the modes that it wants.
    termios modes = terminal_.modes();
    if (terminal_.is_ours() || are_same(modes, our_modes_)) modes = usual_modes_;
    screen_.reset();
    terminal_.set_modes(modes);
}

void Switchboard::make_transparent() {
    termios modes = usual_modes_;
    modes.c_iflag &= ~tcflag_t{ICRNL | INLCR | IGNCR | IXON};
    modes.c_oflag &= ~tcflag_t{OPOST};
    modes.c_lflag &= ~tcflag_t{ICANON | ECHO | IEXTEN};
    if (!stand_in_.wants_signals()) modes.c_lflag &= ~tcflag_t{ISIG};
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    if (!are_same(terminal_.modes(), modes)) terminal_.set_modes(modes);
    our_modes_ = modes;
}

void Switchboard::wait(std::span<const int> others, Nanoseconds timeout) {
    bool reads_keys =
        !is_yielding_ && (use_ == Use::kView || (use_ == Use::kCommand && keys_.empty()));
    std::vector<pollfd> watched{
        {terminal_.descriptor(), static_cast<int16_t>(reads_keys ? POLLIN : 0), 0},
        {stand_in_.descriptor(), static_cast<int16_t>(keys_.empty() ? POLLIN : POLLIN | POLLOUT),
         0}};
    for (int other : others) watched.push_back({other, POLLIN, 0});
    ::poll(watched.data(), watched.size(), static_cast<int>(timeout / kMillisecond));
    has_hung_up_ = (watched[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0;
}

bool Switchboard::pass_keys(std::optional<uint8_t> escape) {
    bool has_escaped = false;
    // One at a time, since those after the escape are for the view.
    for (pollfd ready{terminal_.descriptor(), POLLIN, 0}; use_ == Use::kCommand && !is_yielding_ &&
                                                          !has_escaped && keys_.size() < 4 * kKiB &&
                                                          ::poll(&ready, 1, 0) > 0;) {
        uint8_t key = 0;
        if (::read(terminal_.descriptor(), &key, 1) != 1) break;
        has_escaped = key == escape;
        if (!has_escaped) keys_.push_back(key);
    }
    if (!keys_.empty()) stand_in_.type(keys_);
    return has_escaped;
}

}  // namespace sonde::top
