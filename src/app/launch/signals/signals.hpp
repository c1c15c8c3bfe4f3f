#pragma once

#include <optional>

#include "os/files/file.hpp"

namespace sonde::launch {

/// Turns the signals that would end Sonde into requests that it reads when it is ready, for the
/// rest of the process's life, so that none can interrupt the saving of a profile.
class Signals {
public:
    struct Request {
        int signal = 0;
        /// The terminal has sent the signal to the whole foreground job, so the command has it too.
        bool from_terminal = false;
        /// 0 for the kernel, and where it is not known.
        uint32_t sender = 0;
        /// What sigqueue has sent with it.
        std::optional<void*> value;
    };
    enum class Scope : uint8_t {
        kToEnd,       // SIGINT, SIGTERM and SIGHUP
        kForCommand,  // on Linux, every signal that a command could catch
    };

    /// Call `remember_inheritance` first, or a command would inherit the change.
    static Result<Signals> take_over(Scope scope = Scope::kToEnd);

    /// Readable when there is a request, or a child has exited.
    int descriptor() const { return handle_.get(); }
    Scope scope() const { return scope_; }
    /// The next request, without waiting.
    std::optional<Request> next();
    /// Waits until the descriptor is readable, but not longer than `timeout`.
    void wait(Nanoseconds timeout) const;

private:
    explicit Signals(Handle handle, Scope scope = Scope::kToEnd)
        : handle_(std::move(handle)), scope_(scope) {}
    Handle handle_;
    Scope scope_;
};

/// Whether it is one of the signals with which people and supervisors end a program.
bool asks_to_end(int signal);

/// Whether Sonde may go on until the next Ctrl-C without holding anything up: it is a job of its
/// own in the foreground, in no script or pipeline, and nothing has asked it to quit.
bool may_keep_terminal();

/// Makes a write past the file size limit an error like any other, not a fatal signal.
void survive_file_size_limit();

}  // namespace sonde::launch
