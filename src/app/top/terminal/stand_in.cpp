#include "app/top/terminal/stand_in.hpp"

#include <fcntl.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace sonde::top {

Result<StandIn> StandIn::install(const Terminal& terminal) {
    SONDE_ASSIGN(File held, File::in_memory("the command's output"));
    termios modes = terminal.modes();
    // In the background, those are the modes in which a shell edits its line.
    if (!terminal.is_ours()) {
        modes.c_iflag |= ICRNL;
        modes.c_lflag |= ICANON | ECHO;
    }
    int master = -1;
    int slave = -1;
    if (::openpty(&master, &slave, nullptr, &modes, nullptr) != 0)
        return system_error("cannot open a pseudo-terminal", errno);
    StandIn stand_in(Handle{master}, std::move(held));
    Handle other_end(slave);
    ::fcntl(master, F_SETFD, FD_CLOEXEC);
    ::fcntl(master, F_SETFL, O_NONBLOCK);
    stand_in.resize_like(terminal);
    for (int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (terminal.is_behind(stream)) ::dup2(slave, stream);
    }
    return stand_in;
}

void StandIn::collect() {
    // More than a pseudo-terminal holds. The limit keeps a busy writer from delaying the keys.
    constexpr size_t kMostAtOnce = 256 * kKiB;
    std::array<uint8_t, 16 * kKiB> piece{};
    for (size_t taken = 0; master_ && taken < kMostAtOnce;) {
        ssize_t size = ::read(master_.get(), piece.data(), piece.size());
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
        if (size <= 0) return close();
        std::ignore = held_.write(Bytes(piece).first(static_cast<size_t>(size)));
        taken += static_cast<size_t>(size);
    }
}

uint64_t StandIn::held_size() const {
    auto status = held_.status();
    return status ? status->size : 0;
}

void StandIn::release(const Terminal& terminal, bool keeps_last_line) {
    Buffer held(held_size());
    if (held.empty() || !held_.read_at(FileOffset{0}, held)) return;
    size_t last_break = keeps_last_line ? as_text(held).rfind('\n') : std::string_view::npos;
    size_t shown = last_break != std::string_view::npos ? last_break + 1 : held.size();
    terminal.write(Bytes(held).first(shown));
    is_in_line_ = held[shown - 1] != '\n';
    std::ignore = held_.truncate(0);
    std::ignore = held_.write(Bytes(held).subspan(shown));
}

void StandIn::type(Buffer& keys) const {
    ssize_t size = ::write(master_.get(), keys.data(), keys.size());
    if (size > 0) keys.erase(keys.begin(), keys.begin() + size);
    if (size < 0 && errno != EAGAIN) keys.clear();
}

bool StandIn::wants_signals() const {
    termios modes{};
    return ::tcgetattr(master_.get(), &modes) != 0 || (modes.c_lflag & ISIG) != 0;
}

bool StandIn::resize_like(const Terminal& terminal) const {
    winsize ours{};
    winsize theirs{};
    return ::ioctl(master_.get(), TIOCGWINSZ, &ours) == 0 &&
           ::ioctl(terminal.descriptor(), TIOCGWINSZ, &theirs) == 0 &&
           (ours.ws_col != theirs.ws_col || ours.ws_row != theirs.ws_row) &&
           ::ioctl(master_.get(), TIOCSWINSZ, &theirs) == 0;
}

}  // namespace sonde::top
