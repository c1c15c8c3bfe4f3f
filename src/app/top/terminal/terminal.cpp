#include "app/top/terminal/terminal.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "app/top/terminal/screen.hpp"

namespace sonde::top {
namespace {

struct stat status_of(int descriptor) {
    struct stat status{};
    ::fstat(descriptor, &status);
    return status;
}

}  // namespace

Result<Terminal> Terminal::find(bool has_command) {
    int stream = has_command && ::isatty(STDOUT_FILENO) == 0 ? STDERR_FILENO : STDOUT_FILENO;
    if (::isatty(stream) == 0)
        return fail("top needs a terminal for its output. Without one, use sonde record");
    for (int output : {STDOUT_FILENO, STDERR_FILENO}) {
        mode_t mode = status_of(output).st_mode;
        if (has_command && (S_ISFIFO(mode) || S_ISSOCK(mode)))
            return fail(
                "top cannot run a command whose output goes into a pipe, since the reader would "
                "write over the view. Put the pipeline into the command: sonde top sh -c 'A | B'");
    }
    // A stream that a shell has redirected to the terminal cannot be read.
    bool is_readable = (::fcntl(stream, F_GETFL) & O_ACCMODE) == O_RDWR;
    if (!is_readable && ::tcgetsid(stream) < 0)
        return fail("top cannot read keys from the terminal that its output is redirected to");
    Handle handle(is_readable ? ::fcntl(stream, F_DUPFD_CLOEXEC, 0)
                              : ::open("/dev/tty", O_RDWR | O_CLOEXEC));
    if (!handle) return system_error("cannot open the terminal", errno);
    SONDE_TRY(Screen::check(handle.get()));
    return Terminal(std::move(handle), status_of(stream).st_rdev);
}

bool Terminal::is_behind(int stream) const {
    // /dev/tty has a device number of its own.
    return ::isatty(stream) != 0 &&
           (status_of(stream).st_rdev == device_ ||
            (::tcgetsid(stream) >= 0 && ::tcgetsid(stream) == ::tcgetsid(descriptor())));
}

bool Terminal::is_ours() const {
    pid_t group = ::tcgetpgrp(descriptor());
    // Only a controlling terminal has job control.
    return group == ::getpgrp() || (group < 0 && errno == ENOTTY);
}

bool Terminal::has_other_reader() const {
    // Linux lets in one reader at a time, so even a read of nothing would have to wait.
    Handle probe(::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    char nothing = 0;
    return probe && ::tcgetsid(descriptor()) >= 0 && ::read(probe.get(), &nothing, 0) < 0 &&
           errno == EAGAIN;
}

Size Terminal::size() const {
    winsize size{};
    ::ioctl(descriptor(), TIOCGWINSZ, &size);
    return {size.ws_col, size.ws_row};
}

termios Terminal::modes() const {
    termios modes{};
    ::tcgetattr(descriptor(), &modes);
    return modes;
}

void Terminal::set_modes(const termios& modes) const { ::tcsetattr(descriptor(), TCSANOW, &modes); }

void Terminal::write(Bytes bytes) const {
    while (!bytes.empty()) {
        ssize_t written = ::write(descriptor(), bytes.data(), bytes.size());
        if (written < 0 && errno != EINTR && errno != EAGAIN) return;
        // Another program may have left the terminal non-blocking.
        if (pollfd ready{descriptor(), POLLOUT, 0}; written < 0) ::poll(&ready, 1, -1);
        bytes = bytes.subspan(static_cast<size_t>(std::max<ssize_t>(written, 0)));
    }
}

}  // namespace sonde::top
