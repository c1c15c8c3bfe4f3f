#pragma once

#include <sys/types.h>

#include <optional>

#include "base/units.hpp"

/// A shell sees only Sonde stop, and gives the terminal only to Sonde's process group. These
/// functions relay stops and terminal ownership between the shell and the command. Only on Linux.
namespace sonde::launch {

/// Whether this is a signal that can be caught, and otherwise stops a process.
bool is_stop_signal(int signal);
/// Stops Sonde as this signal does by default, and returns once it is continued.
void stop_with(int signal);
/// Has `listener` called just before Sonde stops for job control, and again once it goes on. It
/// must be signal-safe, and forked children call it too. Call this after any command has started.
void announce_stops(void (*listener)(bool is_stopping));
/// Whether the process is stopped, and has not been sent SIGCONT.
bool stays_stopped(pid_t pid);

/// Whether the command has made a process group of its own, while Sonde leads a job. Without Sonde
/// it would lead that job, and still be in it.
bool has_left_our_job(pid_t command);
/// Takes the terminal back if the process group of a command that has exited still has it.
void take_terminal_back(pid_t command);

class JobControl {
public:
    /// Returns the signal that has stopped the command, or 0. A command that has left our job gets
    /// the terminal when its group stops for want of it. Cheap enough to call after each sample.
    int poll(pid_t command);
    /// Whether the next poll should come soon.
    bool suspects_stop() const { return switches_in_trap_.has_value(); }
    /// Some kernels do not tell which signal has stopped a traced process.
    void note_stop_request(int signal) { requested_signal_ = signal; }

    /// Stops Sonde as the command was stopped, and returns once Sonde is continued.
    void stop_like(pid_t command, int signal);
    /// Gives the command the terminal if it had that when it stopped, and we have it now.
    void prepare_to_continue(pid_t command);

private:
    int stop_seen_in_proc(pid_t command);

    Nanoseconds last_poll_ = 0;
    /// The command's count of context switches, if the last poll found it in a stop for our tracer.
    std::optional<uint64_t> switches_in_trap_;
    int requested_signal_ = 0;
    bool had_terminal_ = false;
};

}  // namespace sonde::launch
