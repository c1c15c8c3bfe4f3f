#pragma once

#include <optional>

#include "base/file.hpp"

namespace sonde::record {

/// Turns the signals that would end Sonde into requests that it reads when it is ready, for the
/// rest of the process's life, so that none can interrupt the saving of a profile.
class Signals {
public:
    struct Request {
        int signal = 0;
        /// The terminal has sent it to the whole foreground job, so the command has it too.
        bool from_terminal = false;
    };

    /// Call `remember_inheritance` first, or a command would inherit the change.
    static Result<Signals> take_over();

    /// Readable when there is a request, or a child has exited.
    int descriptor() const { return handle_.get(); }
    /// The next request to stop, without waiting.
    std::optional<Request> next();
    /// Waits until the descriptor is readable, but not longer than `timeout`.
    void wait(Nanoseconds timeout) const;

private:
    explicit Signals(Handle handle) : handle_(std::move(handle)) {}
    Handle handle_;
};

/// Whether `Signals::next` has given any request but a Ctrl-C, which ends only the recording.
bool was_told_to_quit();

/// Makes a write past the file size limit an error like any other, not a fatal signal.
void survive_file_size_limit();

}  // namespace sonde::record
