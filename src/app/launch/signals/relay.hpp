#pragma once

#include "app/launch/command.hpp"
#include "app/launch/signals/signals.hpp"

namespace sonde::launch {

/// Whoever started Sonde signals it as if it were the command. A relay passes on to the command the
/// signals that reach only Sonde. On Linux it also has Sonde stop and continue as the command does.
class Relay {
public:
    /// How long a command has to exit after a signal before the measurement ends without it.
    static constexpr Nanoseconds kGrace = kSecond;

    /// `signals` must have the scope kForCommand.
    static std::unique_ptr<Relay> create(Command& command, Signals& signals);
    Relay(Command& command, Signals& signals) : command_(command), signals_(signals) {}
    virtual ~Relay() = default;

    /// Releases the command, and forwards the terminal's signals (such as Ctrl-C) that came while
    /// it was being prepared.
    Result<> release();
    /// Call it with each request that is read from the signals elsewhere.
    void take(Signals::Request request);
    /// Call it whenever the signals' descriptor has been readable, and a few times a second. It is
    /// cheap, but does not return while the command is stopped. Returns the command's status.
    std::optional<int> poll();
    /// Relays signals until the command has exited, or until `time`.
    std::optional<int> await_exit(Nanoseconds time = INT64_MAX);

    /// Whether a signal has asked the command to end, so that it should not be run again.
    bool was_interrupted() const { return was_interrupted_; }
    /// The time at which a signal ends the measurement, though the command may live on.
    Nanoseconds deadline() const { return deadline_; }
    /// Says that the user has been told to press Ctrl-C, so Sonde does not re-raise that SIGINT at
    /// its exit.
    void expect_interrupt() { expects_interrupt_ = true; }

protected:
    /// Takes a request that came while the command was running.
    virtual void pass_on(Signals::Request request);
    /// Takes a request that came after the command's exit.
    virtual void take_late(Signals::Request /*request*/) {}
    /// Does what is due, while the command runs and once after its exit.
    virtual void keep_up() {}
    /// Whether every signal is sure to reach the command, which may then decide what it means.
    virtual bool is_exact() const { return false; }

    Command& command() const { return command_; }
    bool expects_interrupt() const { return expects_interrupt_; }

private:
    Command& command_;
    Signals& signals_;
    /// The pid of the last run whose exit `poll` has seen.
    int ended_pid_ = -1;
    bool was_interrupted_ = false;
    bool expects_interrupt_ = false;
    Nanoseconds deadline_ = INT64_MAX;
    /// A signal that came after the deadline, and that the command may never get.
    int impatient_signal_ = 0;
};

/// Call it first, with Sonde's arguments. It does not return if a relay has started this process as
/// a `Witness`, which happens only on Linux.
void bear_witness_if_asked(std::span<const std::string> arguments);

}  // namespace sonde::launch
