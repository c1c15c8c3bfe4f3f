#pragma once

#include <csignal>
#include <cstdint>

/// The signal that timers send: glibc's SIGSETXID, which makes all threads change their ids
/// together. No program can handle, block or wait for it through libc, so the host keeps all of its
/// own signals. Real-time signals are queued, so a timer's signal never merges with one from glibc.
///
/// The default action kills the process. So the handler is never removed, and only timers may send
/// the signal: the kernel deletes timers at an exec, along with their pending signals.
namespace sonde::in_process {

constexpr int kSampleSignal = 33;
/// The signal's bit in a signal mask.
constexpr uint64_t kSampleSignalBit = uint64_t{1} << (kSampleSignal - 1);

/// Chains our handler in front of the present handler, unless signals already reach ours, perhaps
/// through another copy of this code. Our handler forwards every signal that its own timers did not
/// send.
///
/// glibc replaces the handler when it starts the process's second thread. Samples are then ignored
/// until the next call. False if the handler cannot be installed.
bool install_handler() noexcept;

/// For a thread that inherited a mask which was set without libc.
void unblock_sample_signal() noexcept;

/// For the interposer of `sigaction`; `next` is the real function. Removes our signal from an
/// `sa_mask` that was filled without libc, so that the host's handler can be sampled. The host
/// still reads back the mask that it set.
int host_sigaction(int signal, const struct sigaction* wanted, struct sigaction* previous,
                   decltype(&::sigaction) next) noexcept;

}  // namespace sonde::in_process
