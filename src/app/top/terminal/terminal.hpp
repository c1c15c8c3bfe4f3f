#pragma once

#include <termios.h>

#include "app/top/pages/page.hpp"
#include "os/files/file.hpp"

namespace sonde::top {

/// The user's terminal.
class Terminal {
public:
    /// The one at standard output, or with a command the one at standard error. The error says why
    /// the view cannot be shown.
    static Result<Terminal> find(bool has_command);

    int descriptor() const { return handle_.get(); }
    /// Whether the standard stream with this number leads here.
    bool is_behind(int stream) const;
    /// Whether Sonde may read keys and change modes, which a job in the background may not.
    bool is_ours() const;
    /// Whether another process waits in a read of it, as one that asks /dev/tty for a password.
    bool has_other_reader() const;
    /// Both numbers are 0 if it is not known.
    Size size() const;
    termios modes() const;
    void set_modes(const termios& modes) const;
    /// Waits until all is written, or the terminal has gone.
    void write(Bytes bytes) const;

private:
    Terminal(Handle handle, dev_t device) : handle_(std::move(handle)), device_(device) {}

    Handle handle_;
    dev_t device_;
};

}  // namespace sonde::top
